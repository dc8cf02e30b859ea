"""Noise: its specification, the law of each family's mixing variable, and the distributions."""
