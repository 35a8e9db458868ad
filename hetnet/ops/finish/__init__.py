"""Operators that turn scores into answers."""
