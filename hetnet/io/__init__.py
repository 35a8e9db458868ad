"""Reading tables and labels files, and writing results."""
