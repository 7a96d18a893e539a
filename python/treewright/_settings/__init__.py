"""Each learner's keywords, as a frozen dataclass in a file of its own."""
