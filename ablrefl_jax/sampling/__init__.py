"""Sampling under hard constraints: NELSON (Jiang et al. 2023), and exact methods beside it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
