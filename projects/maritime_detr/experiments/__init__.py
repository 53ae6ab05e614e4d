"""Comparing, counting, timing and explaining models."""
