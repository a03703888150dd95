"""The one training loop, its settings and devices, and run folders."""
