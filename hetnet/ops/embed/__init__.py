"""Operators that write node vectors."""
