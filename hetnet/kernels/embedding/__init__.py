"""Edge embedding by negative sampling."""
