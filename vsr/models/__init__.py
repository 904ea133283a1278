"""Upscaling models, each written against `vsr.models.base.Model`."""
