"""Tokenising and batching texts for the encoders."""
