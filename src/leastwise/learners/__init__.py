"""One package for each family of models, and the estimator shell that they share."""
