//! The exact search for a split.
