# Seconds that a fit took on one core of a small cloud machine. They serve only to estimate how long
# a study will take, until your own results have been timed.
bauer_2006: 0.033
bauer_2006_estimators: 0.0029
bauer_2006_structure: 0.0055
bauer_sterba: 0.0017
example: 0.000024
few_clusters: 0.005
few_clusters_linear: 0.0024
gee: 0.0088
groups: 0.0052
head_to_head: 0.0068
other_estimators: 0.0029
penalised: 0.0032
penalised_effects: 0.0019
probit: 0.0012
quadrature_points: 0.0086
sparse_categories: 0.0011
spurious_effects: 0.0023
ten_clusters: 0.002
unequal_odds: 0.007
veilahti_assorted: 0.037
veilahti_logit: 0.0037
veilahti_one_level: 0.0035
veilahti_shrinkage: 0.015
veilahti_survey: 0.48
veilahti_two_levels: 0.083
veilahti_variants: 0.011
