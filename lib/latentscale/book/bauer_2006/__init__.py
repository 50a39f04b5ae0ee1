"""Bauer (2006): nested mixed models for binary outcomes, rescaled to one latent variance."""
