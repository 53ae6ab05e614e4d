"""Hybrid encoders: tuples of maps, fine to coarse, in and out."""
