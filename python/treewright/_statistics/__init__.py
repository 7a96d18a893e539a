"""Textbook statistics of arrays, which know nothing of models."""
