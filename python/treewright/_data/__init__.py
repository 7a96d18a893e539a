"""From a table of any library to a schema and coded columns."""
