"""Files that are larger than memory."""
