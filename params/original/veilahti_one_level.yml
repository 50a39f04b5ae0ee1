# Veilahti (2017), Tables 2 and 3, reconstructed. The paper gives the sample size, the three
# distributions, five predictors and a total of 384 data sets; the rest is our choice.
# 8 replications of the 48 conditions make one study of the paper's size.
title: Five scale factors against the constructed latent propensity, at one level
notebook: veilahti_one_level
seed: 20171

factors:
  distribution: [normal, uniform, binary] # of the predictors, each with mean 0 and variance 1
  coefficient: [0.25, 0.5, 0.75, 1.0] # of every predictor; chosen to give figures of the paper's size
  kept: [1, 2, 3, 4] # predictors in the submodel

settings:
  predictors: 5
  observations: 1000
  link: probit # or logit

estimators: [latent-fixed] # without contexts the two adjustments are the same

profiles:
  smoke: {replications: 3, only: {coefficient: [0.25, 1.0], kept: 2}}
  quick: {replications: 24}
  paper: {replications: 80}
