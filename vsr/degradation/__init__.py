"""How footage lost its detail: the model of it, and its measurement."""
