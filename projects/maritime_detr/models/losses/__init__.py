"""Losses, with MMDetection's call signature."""
