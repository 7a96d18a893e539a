"""Gradient boosting: the fit, the rows that it is judged on, and how it tunes itself."""
