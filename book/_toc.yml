format: jb-book
root: index
parts:
  - caption: Foundations
    chapters:
      - file: foundations/latent-variable
      - file: foundations/estimation

  - caption: Bauer and Sterba (2011)
    chapters:
      - file: bauer_sterba/design
      - file: bauer_sterba/fixed-effects
      - file: bauer_sterba/intervals
      - file: bauer_sterba/random-effects
      - file: bauer_sterba/verdicts
      - file: bauer_sterba/explorer
      - file: bauer_sterba/tweaks

  - caption: Comparing nested models
    chapters:
      - file: comparing/which-method
      - file: comparing/scale-problem
      - file: comparing/one-level
      - file: comparing/two-levels
      - file: comparing/survey
      - file: comparing/head-to-head
      - file: comparing/mediation
      - file: comparing/groups

  - caption: More levels
    chapters:
      - file: levels/three-levels
      - file: levels/crossed

  - caption: Beyond the papers
    chapters:
      - file: beyond/few-clusters
      - file: beyond/penalised
      - file: beyond/estimators
      - file: beyond/limitations
      - file: beyond/advise

  - caption: Scorecard
    chapters:
      - file: scorecard
      - file: impossible
      - file: bauer_sterba/errata

  - caption: Your own data
    chapters:
      - file: guide/install
      - file: guide/own-data
      - file: guide/weighted-survey
      - file: guide/files-and-formulas
      - file: guide/command-line
      - file: guide/other-packages
      - file: guide/limitations

  - caption: Running studies
    chapters:
      - file: running/notebooks
      - file: running/own-study
      - file: running/cluster
      - file: running/status

  - caption: Reference
    chapters:
      - file: reference/index
        sections:
          - file: reference/fitting
          - file: reference/predictions
          - file: reference/means
          - file: reference/checking
          - file: reference/comparing
          - file: reference/tables
          - file: reference/planning
          - file: reference/studies
          - file: reference/arrays
          - file: reference/equations
          - file: reference/errors
      - file: references
