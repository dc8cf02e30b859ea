"""Temporal ETAS models: from an agency's catalogue to a tested aftershock forecast."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
