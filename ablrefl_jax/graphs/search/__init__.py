"""Exact and local searches for a large set."""
