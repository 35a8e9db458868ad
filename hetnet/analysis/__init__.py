"""Looking at corpora and results."""
