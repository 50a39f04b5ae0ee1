# The penalised estimator on the samples of the main study. Change the design in that file.
title: Penalised ML on the samples of the main study
extends: bauer_sterba.yml

estimators: [logistic_penalised]

profiles: # `smoke` is the main study's
  quick:
    replications: 40
    only:
      - {cluster_size: 5, categories: [2, 5], shape: [balanced, unbalanced, bell]}
      - {cluster_size: 20, categories: [2, 5], shape: [balanced, bell], random_effect_size: [small, large]}
  paper: {replications: 250} # the first half of the main study's samples
