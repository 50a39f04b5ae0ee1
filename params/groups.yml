# y* = x + z + u + a logistic error in group 0. A `difference` says how group 1 departs from that:
# the `effect` of x, the `other` predictor's, the error's SD (`noise`), a `shift` of y*, and the
# `spacing` of its thresholds.
title: Comparing an effect between groups
notebook: groups
seed: 7017

factors:
  difference:
    none: {effect: 1, other: 1, noise: 1, shift: 0, spacing: 1}
    larger effect: {effect: 1.5, other: 1, noise: 1, shift: 0, spacing: 1}
    more noise: {effect: 1, other: 1, noise: 1.6, shift: 0, spacing: 1}
    effect and noise: {effect: 1.5, other: 1, noise: 1.6, shift: 0, spacing: 1}
    another cause: {effect: 1, other: 2.5, noise: 1, shift: 0, spacing: 1}
    closer thresholds: {effect: 1, other: 1, noise: 1, shift: 0, spacing: 0.6}
    higher level: {effect: 1, other: 1, noise: 1, shift: 2.5, spacing: 1}
  categories: [2, 5]

settings:
  clusters: 40
  cluster_size: 50
  cluster_sd: 0.6

estimators: [linear_on_ystar, naive, scale_model, y-standardised, marginal_effects]

profiles:
  smoke: {replications: 3, only: {difference: [none, more noise]}}
  quick: {replications: 15}
  paper: {replications: 250}
