"""Models written out for other systems."""
