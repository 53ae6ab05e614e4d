"""Blocks that the necks and the head are built from."""
