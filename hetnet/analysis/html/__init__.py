"""The templates that the report and the notebook summaries share."""
