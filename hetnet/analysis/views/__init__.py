"""What plots, queries and the report read."""
