"""Local search for large sets of nodes, in pure JAX."""
