"""Operators that turn names, keywords and examples into a training signal."""
