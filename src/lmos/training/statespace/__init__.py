"""Fits the default model by its marginal likelihood, with priors whose widths the data set."""
