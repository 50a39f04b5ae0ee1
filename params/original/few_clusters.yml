# y* = 0.5 x + 0 w + 0.5 m + 0.3 x w + u0 + u1 x + a logistic error, with m = 0.6 w + noise.
# x varies by row and w by cluster. The interaction and u1 are there only with a `slope_sd`.
title: Intervals and tests with few clusters
notebook: few_clusters
seed: 7013

factors:
  clusters: [5, 6, 8, 12, 20, 50]
  outcome: [binary, ordinal]
  design:
    equal sizes: {sizes: [40], icc: 0.2, slope_sd: 0, mediator_between: 1}
    unequal sizes: {sizes: [5, 20, 100, 10, 60, 45], icc: 0.2, slope_sd: 0, mediator_between: 1}
    small ICC: {sizes: [40], icc: 0.01, slope_sd: 0, mediator_between: 1}
    random slope: {sizes: [40], icc: 0.2, slope_sd: 0.8, mediator_between: 1}
    mediator by row: {sizes: [40], icc: 0.2, slope_sd: 0, mediator_between: 0.3}

settings:
  coefficients: [0.5, 0.0, 0.5, 0.3] # x, w, m, x:w
  path: 0.6
  thresholds: [-2.0, -0.7, 0.7, 2.0]

estimators: [ml_z, default, robust_z, robust, reml, pql, linear]

profiles:
  smoke: {replications: 3, only: {clusters: [6, 12], design: [equal sizes, random slope]}}
  quick:
    replications: 44
    only:
      - {clusters: [6, 12, 50], design: equal sizes}
      - {clusters: 6, design: [small ICC, random slope]}
  paper: {replications: 250}
