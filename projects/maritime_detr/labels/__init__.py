"""Data sets as their authors publish them, read into one record type."""
