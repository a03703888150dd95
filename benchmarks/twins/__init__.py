"""The library's networks and losses in PyTorch, as functions of the same weights."""
