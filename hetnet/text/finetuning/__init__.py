"""The training loop for pretrained models."""
