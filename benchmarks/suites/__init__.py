"""One module for each family, with a `run()` that prints its tables."""
