"""Scoring upscalers on degraded copies of sharp footage."""
