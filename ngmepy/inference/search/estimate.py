"""Where `refit` used to be."""

from ngmepy.inference.estimators import refit as refit
