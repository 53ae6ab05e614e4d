"""From frames to detections, on any engine. It needs no torch."""
