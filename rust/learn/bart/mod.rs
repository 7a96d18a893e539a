//! Bayesian additive regression trees.
