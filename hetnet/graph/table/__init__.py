"""From a DataFrame to a checked corpus, without importing torch."""
