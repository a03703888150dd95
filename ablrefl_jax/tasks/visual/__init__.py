"""Sudoku whose cells are images."""
