"""Training: of the shipped priors, and of a prior on the footage that it will upscale."""
