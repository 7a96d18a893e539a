//! A vectorised predictor for many small trees.
