"""Bodies, and the intuition and reflection heads that they share (Flax Linen)."""
