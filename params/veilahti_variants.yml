# Veilahti's constructions, those that he set aside, and ours, against the simulation's own y*.
title: Other ways to construct the latent propensity
extends: veilahti_two_levels.yml
seed: 20176

factors:
  contexts: [50]
  context_size: [60]
  distribution: [normal]
  link: [probit, logit]

grids: [{contexts: 50}]

settings:
  varied: false
  orthogonal: false
  redraws: 1

estimators:
  - true-latent
  - latent-fixed
  - latent-mixed
  - posterior
  - independent-error
  - fixed-effects
  - weighted-fixed
  - weighted-mixed

profiles:
  smoke: {replications: 2}
  quick: {replications: 25}
  paper: {replications: 200}
