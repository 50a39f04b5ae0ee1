"""The largest inputs that are accepted. Larger ones raise `LimitError` before any work."""

MAX_CATEGORIES = 50
"""Categories of an ordinal outcome."""

MAX_RANDOM_TERMS = 10
"""Random terms of one grouping factor."""

MAX_COLUMNS = 500
"""Columns of the fixed design, threshold-specific effects included and the intercept not."""

MAX_POINTS = 200
"""Quadrature points per dimension."""

MAX_NODES = 100_000
"""Quadrature nodes per row, which are the points raised to the number of random terms."""

MAX_DRAWN_VALUES = 50_000_000
"""Values in one call for simulated outcomes or residuals (observations times draws)."""

MAX_SIMULATED_ROWS = 10_000_000
"""Rows of one simulated sample."""

MAX_CELLS = 250_000_000
"""Rows times columns of a design with dummies (two gigabytes)."""

MAX_SETTINGS = 2_000
"""Combinations of predictor values in one call for average predictions or marginal effects."""

MAX_PANELS = 12
"""Panels in a figure of predictions."""

MAX_CROSSED_EFFECTS = 5000
"""Random effects of the factors that are crossed with the factor that has the most clusters."""

MAX_RESAMPLES = 20_000
"""Bootstrap samples of one comparison."""

MAX_IMPUTATIONS = 200
"""Completed data sets that are pooled."""

MAX_GRID = 100_000
"""Combinations of all the factors' levels, in a grid of marginal means."""

MAX_CONTRASTS = 2_000
"""Contrasts in one table."""

MAX_CONDITIONS = 100_000
"""Conditions of one study."""

MAX_REPLICATIONS = 1_000_000
"""Replications of one condition."""

MAX_ADVICE_ROWS = 100_000_000
"""Rows that one call of `advise` simulates for its design, or for the sizes asked of its curve."""

MAX_TERMS = 20_000
"""Products formed while a formula's interactions are written out."""

MAX_NESTING = 50
"""Lists and mappings inside one another in a params file."""

MAX_ALIASED_CHARACTERS = 1_000_000
"""Characters that a params file repeats through YAML's references to its own parts."""
