"""Photos, videos and streams, as frames. It needs no torch."""
