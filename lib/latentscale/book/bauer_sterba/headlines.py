"""The study's two main findings, which several pages open with."""

from latentscale.book.claims import Claim, finding
from latentscale.book.findings import LINEAR, ML, PQL, Summarised
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS


def ratings_as_numbers(results: Summarised) -> None:
    """Whether a linear model will do."""
    binary = results.bias(LINEAR, "categories == 2")
    bell = results.bias(LINEAR, "categories == 7 and shape == 'bell'")
    other = results.bias(LINEAR, "categories == 7 and shape != 'bell'")
    finding(
        "**A rating should not be treated as a number.** A linear model of the scores understates "
        f"the effects by {binary.size()}% when there are two categories. With seven it still falls "
        f"short by {other.size()}%, or by {bell.size()}% when the answers form a bell.",
        Claim("the linear model fails with two categories.", "bias in %", binary, "<", -20),
        Claim("it falls short with seven categories.", "bias in %", other, "<", -10),
        Claim("it falls short even with a bell of seven.", "bias in %", bell, "<", -5),
    )


def pql_or_ml(results: Summarised) -> None:
    """Which of the two ways to fit the cumulative model to choose."""
    ml = results.bias(ML, "clusters >= 100")
    pql = results.bias(
        PQL, "categories == 2 and cluster_size <= 5 and random_effect_size == 'large'"
    )
    finding(
        "**Fit an ordinal model by maximum likelihood (ML).** With 100 clusters or more its bias "
        f"is {ml}%. The usual shortcut, penalised quasi-likelihood (PQL), understates the effects "
        f"by {pql.size()}% when yes/no answers come in small clusters that differ a lot.",
        Claim(
            "ML is nearly unbiased with many clusters.", "size of the bias in %", ml.size(), "<", 3
        ),
        Claim("PQL fails in its hardest case.", "bias in %", pql, "<", -20),
    )
    few = [results.evidence("mse", FIXED_EFFECTS, name, "clusters <= 50") for name in (PQL, ML)]
    finding(
        "With 50 clusters or fewer, though, PQL's estimates vary less. Its mean squared error is "
        f"then {few[0].over(few[1]):.2f} of ML's.",
        Claim("PQL is the more accurate with few clusters.", "ratio", few[0].over(few[1]), "<", 1),
    )
