# The same design with y* itself as the outcome. Change the design in few_clusters.yml.
title: Intervals and tests with few clusters, for a linear outcome
extends: few_clusters.yml

factors:
  outcome: [linear]

estimators: [ml_z, default, robust_z, robust]
