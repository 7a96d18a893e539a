"""Columns that a boosted fit derives for itself. docs/derived-columns.md gives the method."""
