"""Estimation: the exact likelihood of Gaussian models, and Gibbs sampling for the rest."""
