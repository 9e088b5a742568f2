"""Latent Dirichlet allocation: the model, its exact routes, and an estimator past their reach."""
