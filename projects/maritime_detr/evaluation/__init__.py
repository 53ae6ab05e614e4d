"""The metric. Importing this registers it."""

from .metric import CocoMetric

__all__ = ["CocoMetric"]
