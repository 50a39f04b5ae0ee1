# The one-level study with a logistic error. Its SD is 1.81, and the coefficients are as much larger.
title: Five scale factors against the constructed latent propensity, with the logit link
extends: veilahti_one_level.yml
seed: 20177

factors:
  coefficient: [0.45, 0.91, 1.36, 1.81]

settings:
  link: logit

profiles:
  quick: {replications: 12}
  smoke: {replications: 3, only: {coefficient: [0.45, 1.81], kept: 2}}
