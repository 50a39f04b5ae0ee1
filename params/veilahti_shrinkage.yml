# Double shrinkage: how much of the probit model's variances does a linear model of the
# constructed y* give back? The population is that of veilahti_two_levels.yml, with smaller contexts.
title: Double shrinkage by context size
notebook: veilahti_two_levels
seed: 20173

factors:
  context_size: [5, 10, 20, 60]

settings:
  contexts: 100
  distribution: normal
  constant: 1.0
  omitted: []
  redraws: 1

estimators: [latent-fixed, latent-mixed]

profiles:
  smoke: {replications: 2, only: {context_size: [10, 20]}}
  quick: {replications: 10}
  paper: {replications: 30}
