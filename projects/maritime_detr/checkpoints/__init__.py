"""Configs, checkpoints and imported weights, and running them in torch."""
