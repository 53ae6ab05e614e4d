"""How well each patch of water was searched."""
