"""What a model keeps of its audit, and how that follows a refit. `hetnet.analysis.audit` is the public side."""
