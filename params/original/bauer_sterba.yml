# Bauer and Sterba (2011): 4 x 3 x 3 x 11 = 396 conditions. Each sample comes from
#
#     y* = gamma10 X + gamma01 W + gamma11 X W + u0 + u1 X + logistic error
#
# and is cut into ordered categories. Add levels or change values freely. Only what is new is
# computed, and the book shows it as yours, beside the paper's design in original/bauer_sterba.yml.
title: Linear REML, PQL and ML for ordinal outcomes
notebook: bauer_sterba # book/conditions/bauer_sterba.md
seed: 2011

factors:
  clusters: [25, 50, 100, 200]
  cluster_size: [5, 10, 20]
  random_effect_size: # [[tau00, tau10], [tau10, tau11]], the covariance of u0 and u1
    small: {covariance: [[0.5, 0.03], [0.03, 0.08]]}
    medium: {covariance: [[1.63, 0.2], [0.2, 0.25]]}
    large: {covariance: [[8.15, 0.5], [0.5, 1.25]]}
  # Marginal probabilities, low to high. The paper only draws the ordinal ones. These are
  # proportional to 1, 2, ..., C, in the order that gives each shape.
  outcome:
    - categories: 2
      shape: balanced
      with: {probabilities: [0.5, 0.5]}
    - categories: 2
      shape: unbalanced
      with: {probabilities: [0.25, 0.75]}
    - categories: 3
      shape: bell
      with: {probabilities: [0.166667, 0.5, 0.333333]}
    - categories: 3
      shape: skewed
      with: {probabilities: [0.166667, 0.333333, 0.5]}
    - categories: 3
      shape: polarized
      with: {probabilities: [0.333333, 0.166667, 0.5]}
    - categories: 5
      shape: bell
      with: {probabilities: [0.066667, 0.2, 0.333333, 0.266667, 0.133333]}
    - categories: 5
      shape: skewed
      with: {probabilities: [0.066667, 0.133333, 0.2, 0.266667, 0.333333]}
    - categories: 5
      shape: polarized
      with: {probabilities: [0.266667, 0.133333, 0.066667, 0.2, 0.333333]}
    - categories: 7
      shape: bell
      with: {probabilities: [0.035714, 0.107143, 0.178571, 0.25, 0.214286, 0.142857, 0.071429]}
    - categories: 7
      shape: skewed
      with: {probabilities: [0.035714, 0.071429, 0.107143, 0.142857, 0.178571, 0.214286, 0.25]}
    - categories: 7
      shape: polarized
      with: {probabilities: [0.214286, 0.142857, 0.071429, 0.035714, 0.107143, 0.178571, 0.25]}

settings:
  gamma10: 1.0 # X, which varies by row
  gamma01: 1.0 # W, which varies by cluster
  gamma11: 1.0 # X times W
  x_mean: 0.1 # both predictors are normal, with variance 1
  w_mean: -0.7
  # link: logit # or probit or cloglog: the distribution of the error
  # size_cv: 0 # for unequal clusters, the SD of their sizes over their mean
  # Any of these can be a factor instead.

# Others on offer, such as logistic_penalised, are in lib/latentscale/simulation/fitting.py.
# For one of your own, add mine.py:my_function. See the chapter "Change the study".
estimators: [linear_reml, logistic_pql, logistic_ml]

profiles:
  smoke:
    replications: 5
    only:
      clusters: 25
      cluster_size: 5
      random_effect_size: [small, large]
      categories: [2, 5]
      shape: [balanced, bell, skewed]
  quick: {replications: 50}
  paper: {replications: 500}
