# Veilahti (2017), Tables 8 and 9: his design, on OTHER DATA. He used the European Social Survey,
# which needs a registration. Given your own copy, own_data/veilahti_ess.yml takes this one's place.
title: Rescaled binary models against the latent propensity, in a survey
notebook: veilahti_survey
seed: 20174

factors: # each level is a name under `variables`
  outcome: [trump_vote, fears_other_races, born_again, sees_white_advantage]
  r_c: [income, age] # continuous; its slope may vary
  r_b: [female, degree] # binary; its slope may vary
  # x is a fixed effect and z a higher-level one. `slope` says which of r_c and r_b has the random
  # slope in the second setting, so that each has it in half of the combinations.
  pairing:
    - {x: ideology, z: gdp_per_capita, with: {slope: r_c}}
    - {x: ideology, z: graduates, with: {slope: r_b}}
    - {x: religion, z: gdp_per_capita, with: {slope: r_b}}
    - {x: religion, z: graduates, with: {slope: r_c}}

settings:
  source: the 2016 Cooperative Congressional Election Study (CCES) # as the book names the data
  link: probit
  context: {column: state}
  variables: # `event` is the range of codes that count as 1; other variables are standardised
    trump_vote: {columns: [votetrump], valid: [0, 1], event: [1, 1]}
    fears_other_races: {columns: [fearraces], valid: [1, 5], event: [4, 5]}
    born_again: {columns: [bornagain], valid: [0, 1], event: [1, 1]}
    sees_white_advantage: {columns: [whiteadv], valid: [1, 5], event: [1, 2]}
    ideology: {columns: [ideo], valid: [1, 5]}
    religion: {columns: [religimp], valid: [1, 4]}
    income: {columns: [famincr], valid: [1, 12]}
    age: {columns: [age], valid: [18, 99]}
    female: {columns: [female], valid: [0, 1], event: [1, 1]}
    degree: {columns: [collegeed], valid: [0, 1], event: [1, 1]}
    gdp_per_capita: {columns: [gdppercap]}
    graduates: {columns: [percoled], valid: [0, 100]}

estimators: [latent-fixed, latent-mixed]

profiles: # the data are fixed, so a replication only draws y* again
  smoke:
    replications: 1
    only: {outcome: trump_vote, r_c: income, r_b: female, x: ideology}
  quick: # 4 of the 64 combinations; every variable appears equally often
    replications: 1
    only:
      - {outcome: trump_vote, r_c: income, r_b: female, x: ideology, z: gdp_per_capita}
      - {outcome: fears_other_races, r_c: income, r_b: degree, x: religion, z: gdp_per_capita}
      - {outcome: born_again, r_c: age, r_b: female, x: religion, z: graduates}
      - {outcome: sees_white_advantage, r_c: age, r_b: degree, x: ideology, z: graduates}
  paper: {replications: 1}
