"""Nested models on one scale: rescaling, KHB, and linear models of the latent response."""
