"""Text to tokens and vectors: word counts, pretrained encoders and their cache."""
