"""`latentscale fit` and `latentscale compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import latentscale as ls
from latentscale.cli.errors import advice_as_flags
from latentscale.cli.model_options import (
    File,
    Json,
    Method,
    TableFile,
    flag,
    given,
    show,
    with_flags,
)
from latentscale.errors import ModelError
from latentscale.options import ComparisonOptions, ModelOptions, ReadOptions, SurveyFlags

_COMPARISONS = "posterior (default), khb, y-standardised, latent-fixed, latent-mixed or naive."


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
            "Means", "NAME", "Compare this predictor's marginal effect between the groups of --by."
        ),
    ] = None,
    by: Annotated[
        list[str] | None, flag("Means", "NAME", "The groups for --means or --effect.")
    ] = None,
    on: Annotated[str | None, flag("Means", "SCALE", "latent, probability or score.")] = None,
    table: TableFile = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Fit a binary, ordinal or linear model to a data file.

    A positive coefficient moves the outcome up. For example:

    latentscale fit wine.csv "rating ~ temp + (1 | judge)" --link probit
    """
    _check_destination(table, file)
    with advice_as_flags():
        data = ls.read_data(file, **given(ReadOptions, flags))
        result = ls.fit(formula, data, method=method, **given(ModelOptions, flags))
        scale: dict[str, Any] = {"scale": on} if on else {}
        found = {"means": result.means(means, by or (), **scale)} if means else {}
        if effect:
            found["effects"] = result.group_effects(effect, by or (), **scale)
        if (by or on) and not found:
            raise ModelError("--by and --on go with --means or --effect.")
        found |= {f"pairs_of_{name}": one.pairs() for name, one in found.items()}
        if table:
            ls.table(result).save(table)
        if as_json:
            from latentscale.inference.summary import jsonable

            rows = {
                name: one.tidy().reset_index().to_dict("records") for name, one in found.items()
            }
            show(result.to_dict(profile=intervals) | jsonable(rows))
        else:
            show("\n\n".join(map(str, [result.summary(profile=intervals), *found.values()])))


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
    table: TableFile = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Put nested binary or ordinal models on one scale.

    All are fitted to the same rows. For example:

    latentscale compare data.sav "y ~ x + (1 | g)" "y ~ x + m + (1 | g)" --decompose x
    """
    _check_destination(table, file)
    with advice_as_flags():
        data = ls.read_data(file, **given(ReadOptions, flags))
        options = given(ComparisonOptions, flags)
        result = ls.compare(formulas, data, method=method, estimator=estimator, **options)
        if table:
            ls.table(result).save(table)
        show((result.to_dict if as_json else result.summary)(decompose=decompose or ()))


def _check_destination(table: Path | None, file: Path) -> None:
    if table and table.exists() and file.exists() and table.samefile(file):
        raise ModelError(f"--table would replace the data in {file.name}. Name another file.")
