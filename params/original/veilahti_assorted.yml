# A second reading of Veilahti's two-level design, as a sensitivity analysis. In each sample, each
# of the ten variables is N(0, 1), U(-.5, .5) or +-.5, at random.
title: The constructed latent propensity with assorted predictors
extends: veilahti_two_levels.yml
seed: 20175

factors:
  contexts: [50]
  distribution: [assorted]

grids: [{contexts: 50}]

profiles:
  smoke: {replications: 2}
  quick: {replications: 4}
  paper: {replications: 96}
