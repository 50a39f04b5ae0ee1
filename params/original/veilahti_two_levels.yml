# Veilahti (2017), Tables 4 to 7, reconstructed around the paper's equation
#   y* = x1 + ... + x8 + x1 (x9 + x10),   where x6 to x10 belong to the context.
# The full probit model has x1, x2, x3, two of the contexts' variables, a random intercept and an
# uncorrelated random slope of x1.
title: The constructed latent propensity with two levels
notebook: veilahti_two_levels
seed: 20172

factors:
  contexts: [50, 500]
  context_size: [60, 600] # on average
  distribution: [normal, uniform, binary] # of the five predictors in the model

grids: # 3,000 or 30,000 rows
  - {contexts: 50}
  - {contexts: 500, context_size: 60}

settings:
  varied: true # each sample observes any two of x6 to x10, and calls them x6 and x7
  orthogonal: true # x3 is exactly uncorrelated with the other predictors, as in Table 3
  constant: 1.0 # the equation has none, but the tables give percentages of it
  # Table 7's submodels, each with and without the random slope. Table 6's always omits x3.
  omitted: [[x3], [x3, x7]]
  redraws: 3 # of y* from each sample, for Table 4

estimators: [latent-fixed, latent-mixed]

profiles:
  smoke: {replications: 2, only: {contexts: 50, distribution: normal}}
  quick: {replications: 5}
  paper: {replications: 32}
