"""The study that scores the six methods against linear models of a simulated y*."""
