"""Formulas in DIMACS CNF, with their weights."""
