"""One description of a problem's rules, and what pure JAX derives from it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
