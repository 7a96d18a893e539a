"""The saved form of a model. docs/file-format.md describes it."""
