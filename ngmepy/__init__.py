"""Latent non-Gaussian models of time series and spatial fields: ngme2 for Python.

`ngme` fits an R formula. The names are listed in ``__init__.pyi`` and imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
