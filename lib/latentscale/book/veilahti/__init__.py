"""Veilahti (2017): nested binary models compared through a constructed latent propensity."""
