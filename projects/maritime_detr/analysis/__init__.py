"""Scoring and drawing, on NumPy records."""
