"""Abductive Reflection: flags, their losses, the training step, repairs, `solve` and `fit`."""
