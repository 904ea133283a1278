"""The networks of the papers, one to a module, composed of `parts`."""
