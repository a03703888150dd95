"""Graph files and sets of them."""
