"""Sparse linear algebra on fixed patterns: the one place that knows Cholesky."""

from ngmepy.linalg.cholesky import Cholesky
from ngmepy.linalg.gram import Gram
from ngmepy.linalg.pattern import Pattern, Product

__all__ = ["Cholesky", "Gram", "Pattern", "Product"]
