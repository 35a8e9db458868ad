"""Files that are replaced whole or not at all, and saved state as tensors plus JSON."""
