"""All that is particular to cliques and independent sets."""
