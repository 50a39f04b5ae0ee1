"""The paper's conclusions, each with our verdict."""

from latentscale.book.claims import Claim, Verdict, near
from latentscale.book.findings import LINEAR, ML, PQL, Summarised
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS


def verdicts(results: Summarised) -> list[Verdict]:
    """Of the coefficients, unless one says otherwise."""
    bell = results.bias(LINEAR, categories=7, shape="bell")
    other = results.bias(LINEAR, "categories == 7 and shape != 'bell'")
    ml = results.bias(ML, "clusters >= 100")
    binary, finer = (
        results.bias(PQL, cluster_size=5, random_effect_size="large", categories=count)
        for count in (2, 7)
    )
    few = results.mse_over((PQL, ML), FIXED_EFFECTS, "clusters <= 50")
    spread = results.mse_over((PQL, ML), "sqrt_tau00", clusters=50, random_effect_size="large")
    two, five = (results.evidence("mse", FIXED_EFFECTS, ML, categories=n) for n in (2, 5))
    errors = results.evidence("relative_se_bias", FIXED_EFFECTS, ML, cluster_size=5, categories=2)
    return [
        Verdict(
            "A linear model of ratings can rarely be trusted.",
            "Holds",
            f"Even with seven categories it understates effects by {bell.size()}% if the answers "
            f"form a bell, and by {other.size()}% if they do not.",
            [Claim("", "", bell, "<", -5), Claim("", "", other, "<", -15)],
        ),
        Verdict(
            "ML is nearly unbiased with 100 clusters or more.",
            "Holds",
            f"Its bias is then {ml}%.",
            [near("", ml, 3)],
        ),
        Verdict(
            "PQL understates effects, above all in small clusters that differ a lot.",
            "Holds",
            f"With a yes/no outcome, clusters of five and large variances, by {binary.size()}%.",
            [Claim("", "", binary.minus(results.bias(PQL)), "<", -10)],
        ),
        Verdict(
            "More categories greatly improve PQL.",
            "Holds",
            f"Seven categories cut that bias to {finer.size()}%.",
            [Claim("", "", finer.over(binary), "<", 0.5)],
        ),
        Verdict(
            "With 50 clusters or fewer, PQL is generally more accurate than ML.",
            "Holds for coefficients, but not always for variances",
            f"PQL's mean squared error is {few.saving()}% lower for coefficients. For the SD of "
            f"the intercepts, with 50 clusters and large variances, it is {spread:.1f} times ML's.",
            [Claim("", "", few, "<", 1), Claim("", "", spread, ">", 1)],
        ),
        Verdict(
            "Do not reduce a rating to yes/no.",
            "Holds",
            f"ML's mean squared error is {two.over(five):.1f} times as large with two categories "
            "as with five.",
            [Claim("", "", two.over(five), ">", 1.5)],
        ),
        Verdict(
            "ML's standard errors are biased for yes/no answers in small clusters.",
            "Not found",
            f"Ours are off by only {errors.size()}% there. We leave out the rare fits whose "
            "estimates run away, and they may have kept them.",
            [near("", errors, 10)],
        ),
    ]
