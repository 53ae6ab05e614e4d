"""Running a detector over files, whatever engine is behind it."""
