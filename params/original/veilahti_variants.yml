# The constructions that Veilahti tried and set aside, against the simulation's own y*.
title: Other ways to construct the latent propensity
extends: veilahti_two_levels.yml
seed: 20176

factors:
  context_size: [60]
  distribution: [normal]
  link: [probit, logit]

settings:
  redraws: 1

estimators:
  [true-latent, latent-fixed, latent-mixed, independent-error, fixed-effects, weighted-fixed, weighted-mixed]

profiles:
  smoke: {replications: 2}
  quick: {replications: 25}
  paper: {replications: 200}
