"""Conversion to and from other libraries' graphs."""
