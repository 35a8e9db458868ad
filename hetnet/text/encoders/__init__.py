"""One pretrained model of each kind."""
