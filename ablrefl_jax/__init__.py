"""Abductive Reflection in JAX. docs/api.md describes these names.

They load on first use, so that the command line can start without JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
