"""Readers of users' files, on NumPy alone."""
