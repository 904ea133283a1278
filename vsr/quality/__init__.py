"""Measures of how a picture looks. They take RGB (B, 3, H, W) from 0 to 1."""
