"""`latentscale advise`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import latentscale as ls
from latentscale.cli.errors import advice_as_flags, design_names_as_flags
from latentscale.cli.model_options import Json, Method, flag, given, show, split_list, with_flags
from latentscale.errors import ModelError
from latentscale.options import DesignOptions, ModelOptions, ReadOptions

_design = partial(flag, "Design")


def _question(metavar: str, text: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Simulation")


@with_flags(ModelOptions, without=["family", "link", "covariance", "nominal"])
def advise(
    file: Annotated[Path | None, Argument(help="Pilot data, in place of a stated design.")] = None,
    formula: Annotated[str | None, Argument(help="The model to fit to the pilot data.")] = None,
    clusters: Annotated[int | None, _design("N", "The number of clusters.")] = None,
    cluster_size: Annotated[
        str | None, _design("N[,N..]", "Rows per cluster. Several sizes are used in turn.")
    ] = None,
    probabilities: Annotated[
        str | None, _design("P,P[,P..]", "The share of each category, low to high.")
    ] = None,
    effect: Annotated[
        list[str] | None,
        _design(
            "NAME=VALUE",
            "A true coefficient: within, between, interaction, or one of the pilot's. Repeat for "
            "more.",
        ),
    ] = None,
    intercept_variance: Annotated[float | None, _design("V", "Of the random intercept.")] = None,
    icc: Annotated[
        float | None, _design("R", "The latent intraclass correlation, in place of that variance.")
    ] = None,
    slope_variance: Annotated[float | None, _design("V", "Of a random slope on within.")] = None,
    correlation: Annotated[float | None, _design("R", "Of the random intercept and slope.")] = None,
    binary: Annotated[
        list[str] | None,
        _design("NAME", "within or between: two equal groups, not a standard normal predictor."),
    ] = None,
    link: Annotated[str | None, _design("NAME", "logit (default), probit or cloglog.")] = None,
    test: Annotated[
        str | None, _question("NAME", "The effect to test. Default: the first.")
    ] = None,
    power: Annotated[float, _question("P", "The target power.")] = 0.8,
    alpha: Annotated[float, _question("P", "The level of the two-sided tests.")] = 0.05,
    curve: Annotated[
        str | None, _question("N,N..", "Numbers of clusters for the power curve.")
    ] = None,
    replications: Annotated[int, _question("N", "Samples to draw.")] = 500,
    seed: Annotated[int, _question("N", "Of the random numbers.")] = 0,
    progress: Annotated[bool, Option(help="Show a progress bar.")] = True,
    method: Method = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Simulate a planned study: which estimator suits it, and what power does it have?

    State the design, or give pilot data and a formula. For example:

    latentscale advise --clusters 30 --cluster-size 30 --probabilities .2,.5,.3 --icc .1
    --effect between=.5 --binary between

    latentscale advise wine.csv "rating ~ temp + (1 | judge)" --clusters 20
    """
    reading, fitting = given(ReadOptions, flags), given(DesignOptions, flags)
    fitting |= {"method": method} if method else {}
    effects, pilot = _split_effects(effect), None
    with advice_as_flags():
        if file and formula:
            data = ls.read_data(file, **reading)
            fitting |= given(ModelOptions, flags | {"link": link})
            pilot, link = ls.fit(formula, data, **fitting), None
        elif file:
            raise ModelError('Pilot data need a formula, such as "y ~ x + (1 | school)".')
        elif unused := [*reading, *fitting]:
            name = unused[0].replace("_", "-")
            raise ModelError(f"--{name} applies to pilot data, and no file was given.")
    with advice_as_flags(), design_names_as_flags():
        advice = ls.advise(
            pilot,
            clusters=clusters,
            cluster_size=split_list(cluster_size),
            probabilities=split_list(probabilities),
            effects=effects or None,
            intercept_variance=intercept_variance,
            icc=icc,
            slope_variance=slope_variance,
            correlation=correlation,
            binary=binary or None,
            link=link,
            test=test,
            power=power,
            alpha=alpha,
            curve=split_list(curve),
            points=flags["points"],
            replications=replications,
            seed=seed,
            progress=progress,
        )
    show(advice.to_dict() if as_json else advice)


def _split_effects(entries: list[str] | None) -> dict[str, Any]:
    """The values by name in entries like `between=0.5`. A pilot's names may hold an `=`."""
    effects = {}
    for entry in entries or ():
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name:
            raise ModelError(f"Write --effect as NAME=VALUE, such as between=0.5, not {entry!r}.")
        if name in effects:
            raise ModelError(f"--effect gives {name!r} twice.")
        effects[name] = value
    return effects
