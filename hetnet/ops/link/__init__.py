"""Operators that write edges."""
