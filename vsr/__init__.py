"""Video super-resolution on tensors. Intensities are floats on the 8-bit scale."""
