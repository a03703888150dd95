"""Sampling under hard constraints: NELSON (Jiang et al. 2023), and exact methods beside it."""
