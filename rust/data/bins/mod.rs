//! Columns reduced to byte bins.
