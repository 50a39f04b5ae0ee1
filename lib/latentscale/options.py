"""The options of reading a file and of fitting a model, each declared here and nowhere else.

A function takes a group as `**options: Unpack[Group]`, which type checkers understand, and
`takes_options` shows the same to people. The commands make their flags from these declarations.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, cast, get_args

Function = TypeVar("Function", bound=Callable[..., Any])


class ReadOptions(TypedDict, total=False):
    """How to read a file. After its type, an option has its type in words and what it does."""

    separator: Annotated[
        str | None,
        "str",
        "What separates the cells of a text file. By default a comma, semicolon, tab or bar.",
    ]
    decimal: Annotated[
        str | None,
        '{".", ","}',
        "The decimal mark: a point or a comma. The other may then separate thousands.",
    ]
    encoding: Annotated[
        str | None,
        "str",
        "Such as cp1252 or utf-16. By default UTF-8, or what an SPSS or Stata file declares.",
    ]
    skip_rows: Annotated[
        int | None,
        "int",
        "Rows above the column names. By default those with at most one cell, such as a title.",
    ]
    sheet: Annotated[str | None, "str", "The name of the sheet, if a workbook has several tables."]
    labels: Annotated[
        Sequence[str] | None,
        "list of str",
        "SPSS or Stata columns to read as their value labels, in the order of their codes.",
    ]


class DesignOptions(TypedDict, total=False):
    """How a formula and data become a model. A default other than None comes last."""

    family: Annotated[
        str | None,
        "str",
        '`"binary"`, `"ordinal"` or `"linear"`. By default two values are binary and more ordinal.',
    ]
    link: Annotated[
        str, "str", 'The distribution F: `"logit"` (default), `"probit"` or `"cloglog"`.', "logit"
    ]
    order: Annotated[
        Sequence[Any] | None, "list", "The outcome's categories, low to high. Text labels need it."
    ]
    missing: Annotated[
        Mapping[str, Any] | None,
        "dict of lists",
        "The codes that mean missing, by column. A column with an empty list keeps all its codes.",
    ]
    weights: Annotated[
        str | None, "str", "A column of frequencies: a row counts as that many rows."
    ]
    nominal: Annotated[
        Sequence[str] | None,
        "list of str",
        "Columns or terms with a separate effect at each threshold (partial proportional odds).",
    ]


class EstimatorOptions(TypedDict, total=False):
    """How the chosen estimator works."""

    points: Annotated[
        int | None,
        "int",
        "Quadrature points per dimension; 1 is Laplace. By default, as many as the data need.",
    ]
    covariance: Annotated[
        str,
        "str",
        '`"psd"` (default) keeps the covariance of the random effects valid. `"sas"` bounds only '
        "the variances of a linear or PQL fit, so that a correlation can exceed 1.",
        "psd",
    ]


class ModelOptions(DesignOptions, EstimatorOptions, total=False):
    """All that `fit` and `compare` share."""


class Option(NamedTuple):
    """One entry of a group."""

    type: Any
    kind: str
    text: str
    default: Any = None


def declared(group: type) -> dict[str, Option]:
    """A group's options by name."""
    return {name: Option(*get_args(hint)) for name, hint in group.__annotations__.items()}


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

    @wraps(function)
    def filled(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)  # refuses an unknown keyword
        bound.apply_defaults()
        return function(**bound.arguments)

    entries = [f"{name} : {one.kind}, optional\n    {one.text}" for name, one in options.items()]
    filled.__doc__ = (inspect.getdoc(function) or "").replace("**options", "\n".join(entries))
    filled.__signature__ = signature  # type: ignore[attr-defined]
    return cast(Function, filled)
