"""Methods with no weights: each inverts the imaging of a few frames, under its own prior."""
