"""Operators that write first scores."""
