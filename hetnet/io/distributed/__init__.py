"""Encoding and predicting on a Ray cluster."""
