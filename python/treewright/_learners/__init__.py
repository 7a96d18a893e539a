"""The functions that fit models: one module for each learner."""
