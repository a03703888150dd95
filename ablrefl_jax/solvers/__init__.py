"""Solvers on NumPy, and the one callback that brings them under JAX transformations."""
