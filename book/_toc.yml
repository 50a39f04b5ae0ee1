format: jb-book
root: index
parts:
  - caption: Foundations
    chapters:
      - file: foundations/latent-variable
      - file: foundations/estimation

  - caption: Fitting ratings
    chapters:
      - file: bauer_sterba/design
      - file: bauer_sterba/fixed-effects
      - file: bauer_sterba/intervals
      - file: bauer_sterba/random-effects
      - file: bauer_sterba/verdicts

  - caption: Comparing models
    chapters:
      - file: comparing/scale-problem
      - file: comparing/one-level
      - file: comparing/two-levels
      - file: comparing/head-to-head
      - file: comparing/which-method
      - file: comparing/mediation

  - caption: What replicated
    chapters:
      - file: scorecard
      - file: conclusion

  - caption: Change the study
    chapters:
      - file: bauer_sterba/explorer
      - file: bauer_sterba/tweaks
      - file: running/own-study

  - caption: Extensions
    chapters:
      - file: comparing/groups
      - file: beyond/penalised
      - file: beyond/few-clusters
      - file: beyond/estimators
      - file: beyond/open-questions
      - file: levels/three-levels
      - file: levels/crossed

  - caption: Appendices
    chapters:
      - file: appendices/glossary
      - file: appendices/exhibits
      - file: appendices/posterior
      - file: appendices/bauer-sterba-errata
      - file: appendices/veilahti-readings
      - file: appendices/veilahti-tables
      - file: appendices/veilahti-survey
      - file: appendices/veilahti-claims
      - file: appendices/impossible
      - file: references

  - caption: Manual
    chapters:
      - file: guide/install
      - file: guide/own-data
      - file: guide/weighted-survey
      - file: guide/advise
      - file: guide/files-and-formulas
      - file: guide/command-line
      - file: guide/other-packages
      - file: guide/limitations
      - file: running/notebooks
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
