"""What evaluating a model gives, for text and plots to show."""
