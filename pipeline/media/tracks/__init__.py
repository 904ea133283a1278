"""Carrying a source's other tracks into an output."""
