"""Which rows are held out together: folds, samples and validation shares, for every learner."""
