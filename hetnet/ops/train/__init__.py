"""Operators that train a neural network."""
