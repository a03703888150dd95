"""One description of a problem's rules, and what pure JAX derives from it."""
