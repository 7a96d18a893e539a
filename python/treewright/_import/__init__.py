"""Boosted models that other libraries trained. Neither library is ever imported."""
