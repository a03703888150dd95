"""Sudoku as people write it: in lines, tables and grids."""
