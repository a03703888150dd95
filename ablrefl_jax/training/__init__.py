"""The training step and loop, run folders, and evaluation."""
