"""Dividing data and judging models."""
