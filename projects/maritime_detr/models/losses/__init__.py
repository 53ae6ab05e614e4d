"""Class and box losses."""
