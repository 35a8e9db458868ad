"""The torch modules that operators train."""
