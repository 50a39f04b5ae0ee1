# Veilahti (2017), Tables 8 and 9, on your own copy of round 6 of the European Social Survey.
# Put the two `inputs` in this folder, and check the codes below against your codebook. From then
# on `make book` runs this study, and the survey chapter and the scorecard use it.
title: Rescaled binary models against the latent propensity, in the ESS
notebook: veilahti_survey
seed: 20174

inputs: # relative to this file; results are kept under a digest of their contents
  survey: ESS6.sav # .sav, .dta or .csv, with numeric codes
  # One row per region, with the columns region, gdp_per_capita and tertiary_education. Delete
  # this line if your survey file has the two covariates already.
  regions: regions.csv

factors: # each level is a name under `variables`
  outcome: [anxious, voted, boycott, trust_eu]
  r_c: [neuroticism, income] # continuous; its slope may vary
  r_b: [female, children] # binary; its slope may vary
  pairing: # x is a fixed effect, z a higher-level one, and `slope` the role with a random slope
    - {x: father_status, z: gdp_per_capita, with: {slope: r_c}}
    - {x: father_status, z: tertiary_education, with: {slope: r_b}}
    - {x: left_right, z: gdp_per_capita, with: {slope: r_b}}
    - {x: left_right, z: tertiary_education, with: {slope: r_c}}

settings:
  source: round 6 of the European Social Survey (ESS)
  link: probit
  # Four characters of a NUTS code are its NUTS 2 region. These countries give the paper's 36,402
  # respondents: all that report such regions, but for Iceland and Switzerland.
  context:
    column: region
    characters: 4
    countries: [BE, BG, CZ, DK, EE, ES, FI, FR, HU, IE, IT, LT, NL, "NO", PL, PT, SE, SI, SK]
  # `columns` are averaged. A code that is neither `valid` nor `missing` stops the run. `event` is
  # the range that counts as 1; variables without one are standardised. The paper gives no
  # cut-points and defines neither neuroticism nor father's status: these are our guesses.
  variables:
    anxious: {columns: [fltanx], valid: [1, 4], missing: [7, 8, 9], event: [2, 4]}
    voted: {columns: [vote], valid: [1, 2], missing: [3, 7, 8, 9], event: [1, 1]}
    boycott: {columns: [bctprd], valid: [1, 2], missing: [7, 8, 9], event: [1, 1]}
    trust_eu: {columns: [trstep], valid: [0, 10], missing: [77, 88, 99], event: [6, 10]}
    father_status: {columns: [occf14b], valid: [1, 9], missing: [66, 77, 88, 99]}
    left_right: {columns: [lrscale], valid: [0, 10], missing: [77, 88, 99]}
    neuroticism: {columns: [fltdpr, fltsd, fltlnl], valid: [1, 4], missing: [7, 8, 9]}
    income: {columns: [hinctnta], valid: [1, 10], missing: [77, 88, 99]}
    female: {columns: [gndr], valid: [1, 2], missing: [9], event: [2, 2]}
    children: {columns: [chldhm], valid: [1, 2], missing: [9], event: [1, 1]}
    gdp_per_capita: {columns: [gdp_per_capita]}
    tertiary_education: {columns: [tertiary_education], valid: [0, 100]}

estimators: [latent-fixed, latent-mixed]

profiles: # the data are fixed, so a replication only draws y* again
  smoke:
    replications: 1
    only: {outcome: voted, r_c: income, r_b: female, x: left_right}
  quick: # 16 of the 64 combinations; every variable appears equally often
    replications: 1
    only:
      - {outcome: anxious, r_c: income, r_b: female}
      - {outcome: voted, r_c: income, r_b: children}
      - {outcome: boycott, r_c: neuroticism, r_b: female}
      - {outcome: trust_eu, r_c: neuroticism, r_b: children}
  paper: {replications: 1}
