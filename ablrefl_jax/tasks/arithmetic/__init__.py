"""Arithmetic in images, learned from results alone: addition, formulas and equations."""
