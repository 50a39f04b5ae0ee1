"""`latentscale fit` and `latentscale compare`."""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

import latentscale as ls
from latentscale.cli.errors import advice_as_flags
from latentscale.cli.model_options import (
    File,
    Json,
    Method,
    flag,
    given,
    show,
    split_list,
    with_flags,
)
from latentscale.cli.saving import Category, Label, OddsRatios, Saving, Stars, files
from latentscale.errors import ModelError
from latentscale.options import ComparisonOptions, ModelOptions, ReadOptions, SurveyFlags

_COMPARISONS = "posterior (default), khb, y-standardised, latent-fixed, latent-mixed or naive."
_TABLE, _FIGURE = ".docx, .tex, .html, .md or .xlsx", ".png, .pdf or .svg"

# What can be saved, and the flags that each needs.
_FIT_TABLES = {
    "model": (), "tests": (), "margins": (), "means": ("means",), "pairs": ("means",),
    "effects": ("effect",), "pairs-of-effects": ("effect", "by"), "slopes": ("effect",),
}  # fmt: skip
_FIT_FIGURES = {
    "coefficients": (), "clusters": (), "residuals": (), "means": ("means",),
    "predictions": ("effect",), "slopes": ("effect",),
}  # fmt: skip
_COMPARISON_TABLES = {"models": (), "variances": (), "decomposition": ("decompose",)}
_COMPARISON_FIGURES = {"coefficients": (), "decomposition": ("decompose",)}


@with_flags(Model=ModelOptions, Survey=SurveyFlags)
def fit(
    file: File,
    formula: Annotated[str, Argument(help='In quotes, such as "y ~ x + (1 | school)".')],
    method: Method = None,
    intervals: Annotated[
        bool, Option(help="Profile the variance components, which takes a few more fits.")
    ] = True,
    means: Annotated[
        list[str] | None,
        flag("Means", "NAME", "Give marginal means of this predictor, and their pairs."),
    ] = None,
    effect: Annotated[
        str | None,
        flag(
            "Means",
            "NAME",
            "Give this predictor's marginal effect, or with --by that in each group.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None, flag("Means", "NAME", "The groups for --means or --effect.")
    ] = None,
    on: Annotated[str | None, flag("Means", "SCALE", "latent, probability or score.")] = None,
    table: Annotated[list[str] | None, files(_TABLE, _FIT_TABLES)] = None,
    figure: Annotated[list[str] | None, files(_FIGURE, _FIT_FIGURES)] = None,
    label: Label = None,
    odds_ratios: OddsRatios = False,
    stars: Stars = False,
    category: Category = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Fit a binary, ordinal or linear model to a data file.

    A positive coefficient moves the outcome up. For example:

    latentscale fit wine.csv "rating ~ temp + (1 | judge)" --link probit
    """
    asked = {"means": means, "effect": effect, "by": by}
    saving = Saving.checked(
        file, (table, _lacking(_FIT_TABLES, asked)), (figure, _lacking(_FIT_FIGURES, asked)), label
    )
    if (by or on) and not (means or effect):
        raise ModelError("--by and --on go with --means or --effect.")
    if on and not (means or by):
        raise ModelError("--on goes with --means, or with --effect and --by.")
    with advice_as_flags():
        data = ls.read_data(file, **given(ReadOptions, flags))
        result = ls.fit(formula, data, method=method, **given(ModelOptions, flags))
        scale: dict[str, Any] = {"scale": on} if on else {}
        found = {"means": result.means(means, by or (), **scale)} if means else {}
        if effect and by:
            found["effects"] = result.group_effects(effect, by, **scale)
        found |= {f"pairs_of_{name}": one.pairs() for name, one in found.items()}
        overall = [result.marginal_effects(effect)] if effect and not by else []
        chosen, key = split_list(category or "") or None, effect or ""
        plain = partial(ls.table, labels=saving.labels)
        tested = partial(plain, stars=stars)
        saving.save(
            {
                "model": lambda: tested(result, odds_ratios=odds_ratios),
                "tests": lambda: plain(result.wald_tests()),
                "margins": lambda: tested(result.marginal_effects()),
                "means": lambda: plain(found["means"]),
                "pairs": lambda: tested(found["pairs_of_means"], odds_ratios=odds_ratios),
                "effects": lambda: plain(found["effects"]) if by else tested(overall),
                "pairs-of-effects": lambda: tested(found["pairs_of_effects"]),
                "slopes": lambda: plain(result.cluster_slopes(key), odds_ratios=odds_ratios),
            },
            {
                "coefficients": partial(result.plot_coefficients, odds_ratios=odds_ratios),
                "clusters": result.plot_clusters,
                "residuals": result.plot_residuals,
                "means": lambda **labels: found["means"].plot(category=chosen, **labels),
                "predictions": partial(
                    result.plot_predictions, key, by=by[0] if by else None, category=chosen
                ),
                "slopes": partial(result.plot_clusters, slope=key),
            },
        )
        if as_json:
            from latentscale.inference.summary import jsonable

            tables = {name: one.tidy() for name, one in found.items()}
            tables |= dict.fromkeys(["effects"] * len(overall), *overall)
            rows = {name: one.reset_index().to_dict("records") for name, one in tables.items()}
            show(result.to_dict(profile=intervals) | jsonable(rows))
        else:
            parts = [result.summary(profile=intervals), *found.values(), *map(ls.table, overall)]
            show("\n\n".join(map(str, parts)))


@with_flags(Model=ComparisonOptions, Survey=SurveyFlags, without=["nominal"])
def compare(
    file: File,
    formulas: Annotated[list[str], Argument(help="Two or more, in quotes, the full model last.")],
    method: Annotated[str, flag("Model", "NAME", _COMPARISONS)] = "posterior",
    decompose: Annotated[
        list[str] | None,
        Option(
            help="Split a term's effect into direct and indirect. Repeat for more.", metavar="TERM"
        ),
    ] = None,
    estimator: Method = None,
    table: Annotated[list[str] | None, files(_TABLE, _COMPARISON_TABLES)] = None,
    figure: Annotated[list[str] | None, files(_FIGURE, _COMPARISON_FIGURES)] = None,
    name: Annotated[
        list[str] | None, flag("Saving", "TEXT", "A model's heading. Give one for each.")
    ] = None,
    label: Label = None,
    odds_ratios: OddsRatios = False,
    stars: Stars = False,
    category: Category = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Put nested binary or ordinal models on one scale.

    All are fitted to the same rows. For example:

    latentscale compare data.sav "y ~ x + (1 | g)" "y ~ x + m + (1 | g)" --decompose x
    """
    from latentscale.comparison.methods import DERIVED

    asked = {"decompose": decompose}
    tables, figures = _lacking(_COMPARISON_TABLES, asked), _lacking(_COMPARISON_FIGURES, asked)
    saving = Saving.checked(file, (table, tables), (figure, figures), label)
    if name and len(name) != len(formulas):
        raise ModelError(f"Give --name {len(formulas)} times, once for each formula.")
    if decompose and decompose[1:] and "decomposition" in dict(saving.tables + saving.figures):
        raise ModelError("A saved decomposition is of one term. Give --decompose once.")
    with advice_as_flags():
        data = ls.read_data(file, **given(ReadOptions, flags))
        options = given(ComparisonOptions, flags)
        result = ls.compare(formulas, data, method=method, estimator=estimator, **options)
        term, chosen = (decompose or [""])[0], split_list(category or "") or None
        chances: dict[str, Any] = {"scale": "probability", "category": chosen}
        scales = [{}, chances] if method in DERIVED and not options.get("bootstrap") else [{}]
        plain = partial(ls.table, labels=saving.labels)
        saving.save(
            {
                "models": lambda: plain(result, names=name, stars=stars, odds_ratios=odds_ratios),
                "variances": lambda: plain(result.variance_changes()),
                "decomposition": lambda: plain(
                    [result.decompose(term, detail=True, **one) for one in scales]
                ),
            },
            {
                "coefficients": partial(result.plot, names=name),
                "decomposition": partial(
                    result.plot_decomposition, term, **(chances if chosen else {})
                ),
            },
        )
        show((result.to_dict if as_json else result.summary)(decompose=decompose or ()))


def _lacking(kinds: dict[str, Any], asked: dict[str, Any]) -> dict[str, str]:
    """For each kind, the flags that it needs and that were not given."""
    return {
        kind: " and ".join(f"--{name}" for name in needs if not asked[name])
        for kind, needs in kinds.items()
    }
