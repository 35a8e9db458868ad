"""All that relies on a library's internals. Each part runs behind a version check, or falls back if it fails."""
