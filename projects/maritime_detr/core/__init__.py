"""Types and arithmetic that every other layer shares."""
