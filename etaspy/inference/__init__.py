"""Ways from a likelihood to parameters."""
