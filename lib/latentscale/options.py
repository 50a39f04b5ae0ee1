"""The options of `read_data`, `fit`, `compare` and `advise`, each declared only here.

A function takes a group as `**options: Unpack[Group]`, which type checkers understand, and
`takes_options` shows the same to people. The commands make their flags from these declarations.
An option's default is None unless its type is `Annotated` with another.
"""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from itertools import pairwise
from types import ModuleType
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, cast, get_args, get_origin

Function = TypeVar("Function", bound=Callable[..., Any])


class ReadOptions(TypedDict, total=False):
    separator: str | None
    """What separates the cells of a text file. By default a comma, semicolon, tab or bar."""
    decimal: str | None
    """The decimal mark: a point or a comma. The other may then separate thousands."""
    encoding: str | None
    """Such as cp1252 or utf-16. By default UTF-8, or what the file declares."""
    skip_rows: int | None
    """Rows above the column names. By default those with at most one cell, such as a title."""
    sheet: str | None
    """The name of the sheet or R object, if the file has several tables."""
    labels: Sequence[str] | None
    """Columns to read as their value labels, in the order of their codes."""
    keep: Mapping[str, Sequence[Any]] | None
    """By column, the codes or labels of non-answers that are not to be made missing."""


@dataclass(frozen=True)
class Survey:
    """How a sample was drawn, for weighted estimates with design-based errors.

    Parameters
    ----------
    weights : str, optional
        The column of each row's overall weight: one over its chance of being in the sample.
    cluster_weights : dict, optional
        By grouping factor, the column of its clusters' overall weights. Without one, a cluster's
        weight is the part of its rows' weights that they share.
    strata : str or list of str, optional
        The column of the strata, each of which needs two or more units. Several are crossed.
    psu : str or list of str, optional
        The column of the primary sampling units, whose labels may start again in each stratum. By
        default they are the outermost clusters, or else the rows.
    subset : str, optional
        A column that is true in the rows to analyse. The other rows' units stay in the design, as
        they would not if the data were filtered first.
    scaling : {"auto", "size", "effective", "none"}
        What the weights within a cluster are scaled to sum to: its size, its effective size, or
        what they sum to as they are. "auto" takes the size unless clusters are too small for their
        weights. It then takes the effective size or, if the weights go with the outcome, the
        likelihood of pairs of rows.
    conditional : bool
        Whether each weight is given its cluster's selection, and not overall. Clusters that have
        no weights then count equally.
    """

    weights: str | None = None
    cluster_weights: Mapping[str, str] | None = None
    strata: str | Sequence[str] | None = None
    psu: str | Sequence[str] | None = None
    subset: str | None = None
    scaling: str = "auto"
    conditional: bool = False


class DesignOptions(TypedDict, total=False):
    family: str | None
    """`"binary"`, `"ordinal"` or `"linear"`. By default two values are binary and more ordinal."""
    link: Annotated[str, "logit"]
    """The distribution F: `"logit"` (default), `"probit"` or `"cloglog"`."""
    order: Sequence[Any] | None
    """The outcome's categories, low to high. Text labels need it."""
    missing: Mapping[str, Any] | None
    """The codes or labels that mean missing, by column. A column given with none keeps them all."""
    weights: str | None
    """A column of frequencies: a row counts as that many rows."""
    nominal: Sequence[str] | None
    """Columns or terms with a separate effect at each threshold (partial proportional odds)."""
    scale: Sequence[str] | None
    """Columns or terms on which the log of the latent error's SD depends. A number that lies
    over two SDs from zero, such as age, is taken from its mean."""
    survey: Survey | None
    """Sampling weights, strata and primary sampling units."""


class SurveyFlags(TypedDict, total=False):
    """The fields of a `Survey`, as the commands take them."""

    survey_weights: str | None
    """The column of each row's overall sampling weight."""
    cluster_weights: Sequence[str] | None
    """A grouping factor and the column of its weights, as school=school_weight."""
    strata: str | None
    """The column of the strata."""
    psu: str | None
    """The column of the primary sampling units. By default, the outermost clusters."""
    subset: str | None
    """A column that is true in the rows to analyse."""
    scaling: str | None
    """What a cluster's weights sum to: size, effective or none. By default, what suits them."""
    conditional: bool | None
    """Each weight is given its cluster's selection, and not overall."""


class EstimatorOptions(TypedDict, total=False):
    points: int | None
    """Quadrature points per dimension; 1 is Laplace. By default, as many as the data need.
    Where quadrature cannot reach, they are those of the correction to expectation propagation."""
    covariance: Annotated[str, "psd"]
    """`"psd"` (default) keeps the covariance of the random effects valid. `"sas"` bounds only the
    variances of a linear or PQL fit, so that a correlation can exceed 1."""


class InferenceOptions(TypedDict, total=False):
    inference: Annotated[str, "small-sample"]
    """`"small-sample"` (default) allows for few clusters, with t and F tests. `"asymptotic"` gives
    the z and chi-square tests of R and Stata."""


class FitOptions(EstimatorOptions, InferenceOptions, total=False):
    """All that the fit of a ready design takes."""


class ModelOptions(DesignOptions, FitOptions, total=False):
    """All that `fit` and `compare` share."""

    imputations: str | None
    """The column that numbers several completed data sets, whose results are pooled by Rubin's
    rules. A set 0 that still has the gaps is left out."""


class ScaleOptions(TypedDict, total=False):
    variance: float | None
    """The variance of the latent response y*. By default, the scale is the full model's."""
    seed: Annotated[int, 0]
    """For the draws of y* and the bootstrap. Only `"latent-mixed"` has estimates that use it."""
    bootstrap: int | None
    """Take the intervals of changes between models from this many resamples of the outermost
    clusters. By default they are the delta method's where it holds, and else from 500."""


class ComparisonOptions(ScaleOptions, ModelOptions, total=False):
    """All that `compare` takes by keyword."""


class PlanOptions(TypedDict, total=False):
    clusters: int | None
    """The number of clusters."""
    cluster_size: int | Sequence[int] | None
    """Rows per cluster: one size, or several that the clusters take in turn."""
    probabilities: Sequence[float] | None
    """The share of all rows in each category, low to high."""
    intercept_variance: float | None
    """Of the random intercept."""
    icc: float | None
    """The latent intraclass correlation, in place of that variance."""
    slope_variance: float | None
    """Of a random slope on the `"within"` predictor."""
    correlation: float | None
    """Of the random intercept and slope."""
    binary: str | Sequence[str] | None
    """`"within"` or `"between"`: two equal groups, coded -1/2 and 1/2, and not standard normal."""
    test: str | None
    """The effect of interest. By default the first that is given, or the pilot's first. The name of
    a pilot's term, such as a factor, tests all its coefficients together."""
    power: Annotated[float, 0.8]
    """The target power, by default 0.8."""
    alpha: Annotated[float, 0.05]
    """The level of the two-sided Wald tests and their intervals, by default 0.05."""
    curve: Sequence[int] | None
    """Numbers of clusters for the power curve, each with all the replications. By default four are
    chosen, and get fewer. An empty list skips the curve."""
    replications: Annotated[int, 500]
    """Samples to draw, by default 500."""


class Option(NamedTuple):
    """One entry of a group. `kind` is its type in words."""

    type: Any
    default: Any
    kind: str
    text: str


_KINDS = {Sequence[str]: "list of str", Sequence[Any]: "list", Mapping[str, Any]: "dict of lists"}
_KINDS |= dict.fromkeys((Sequence[int], Sequence[float]), "list of numbers")


@cache
def described(module: ModuleType) -> dict[str, str]:
    """The docstring under each of a module's constants, and under each field of its classes."""
    tree = ast.parse(inspect.getsource(module))
    bodies = [tree.body, *(node.body for node in tree.body if isinstance(node, ast.ClassDef))]
    return {
        ast.unparse(next(ast.iter_child_nodes(line))): " ".join(
            ast.literal_eval(text.value).split()
        )
        for body in bodies
        for line, text in pairwise(body)
        if isinstance(line, ast.Assign | ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def declared(group: type) -> dict[str, Option]:
    """A group's options by name."""
    texts, options = described(sys.modules[__name__]), {}
    for name, hint in group.__annotations__.items():
        *_, plain, second = get_args(hint)
        hint, default = (plain, second) if get_origin(hint) is Annotated else (hint, None)
        options[name] = Option(hint, default, _KINDS.get(plain, plain.__name__), texts[name])
    return options


def only(group: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that belong to a group."""
    return {name: value for name, value in options.items() if name in group.__annotations__}


def with_keywords(function: Callable[..., Any], **hints: tuple[Any, Any]) -> inspect.Signature:
    """A function's signature, with keywords of these types and defaults for its last parameter."""
    signature, kind = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(n, kind, annotation=h[0], default=h[1]) for n, h in hints.items()]
    return signature.replace(parameters=[*list(signature.parameters.values())[:-1], *added])


def takes_options(function: Function) -> Function:
    """Fill in the defaults of `**options`, and spell them out in the signature and docstring."""
    options = declared(*get_args(function.__annotations__["options"]))
    signature = with_keywords(function, **{n: (o.type, o.default) for n, o in options.items()})
    defaults = {name: option.default for name, option in options.items()}

    @wraps(function)
    def filled(*arguments: Any, **keywords: Any) -> Any:
        if unknown := keywords.keys() - signature.parameters.keys():
            name = function.__name__
            raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
        return function(*arguments, **defaults | keywords)

    entries = [f"{name} : {one.kind}, optional\n    {one.text}" for name, one in options.items()]
    filled.__doc__ = (inspect.getdoc(function) or "").replace("**options", "\n".join(entries))
    filled.__signature__ = signature  # type: ignore[attr-defined]
    return cast(Function, filled)
