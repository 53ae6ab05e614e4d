"""Metrics, reports and plots. It needs no torch."""
