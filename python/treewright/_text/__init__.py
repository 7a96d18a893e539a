"""Listings, rules and reports."""
