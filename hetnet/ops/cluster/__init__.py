"""Operators that find groups of documents without any classes, and name them."""
