"""Veilahti's survey analysis: one combination of variables, from the file to its models."""

from collections.abc import Mapping
from itertools import combinations
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from latentscale.arrays import Floats
from latentscale.book.veilahti.pairs import (
    FULL,
    BinaryData,
    PaperLink,
    Specification,
    construction_rows,
)
from latentscale.data.columns import clean_column, tidy_label
from latentscale.data.io.api import read_data
from latentscale.datasets import load_cces
from latentscale.errors import DataError, StudyError
from latentscale.messages import listing, no_such_column
from latentscale.simulation import Label

ROLES = ("z", "r_c", "r_b", "x")
"""A higher-level predictor, a continuous and a binary one whose slopes may vary, and a fixed one.
Interactions name them in this order, as Table 9 does."""

FULL_TERMS = tuple(":".join(roles) for k in (1, 2, 3) for roles in combinations(ROLES, k))

SUBMODELS = (
    *((), ("x",), ("r_c", "x"), ("r_c", "x", "r_c:x"), ("r_b", "x"), ("r_b", "x", "r_b:x")),
    *(("z",), ("z", "r_c"), ("z", "r_c", "z:r_c"), ("z", "r_b"), ("z", "r_b", "z:r_b")),
    *(("r_c", "r_b"), ("r_c", "r_b", "r_c:r_b"), ("z", "r_c", "r_b")),
    ("z", "r_c", "r_b", "z:r_c", "z:r_b"),
)
"""The rows of Table 9, but for the last: the full model."""

INTERCEPTS, SLOPES = "random intercept", "random slope"
"""The two settings, named for the random part of the full model behind y*."""


def intercept_models() -> list[Specification]:
    """The 16 models of Table 9, the full one last."""
    models = [Specification(" + ".join(terms) or "constant", terms) for terms in SUBMODELS]
    return [*models, Specification(FULL, FULL_TERMS)]


def slope_models(r: str) -> list[Specification]:
    """Our 11 models for a random slope of `r`, the full one last. The paper lists none."""
    sets = [(r,), (r, "x"), (r, "x", f"{r}:x"), ("z", r), ("z", r, f"z:{r}")]
    models = [
        Specification(" + ".join(terms) + (f", {r} random" if slope else ""), terms, slope)
        for terms in sets
        for slope in (None, r)
    ]
    return [*models, Specification(FULL, FULL_TERMS, r)]


class Variable(BaseModel):
    """How to make one variable from the survey's columns."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    columns: list[str] = Field(min_length=1)
    """Names of columns. Several are averaged, over the rows that have all of them."""
    valid: tuple[float, float] | None = None
    """The lowest and highest valid code. Any other that is not `missing` is refused."""
    missing: list[float] = []
    event: tuple[float, float] | None = None
    """The lowest and highest value that count as 1, for a binary variable."""

    @model_validator(mode="after")
    def _ranges_run_upwards(self) -> Self:
        for name, bounds in (("valid", self.valid), ("event", self.event)):
            if bounds and bounds[0] > bounds[1]:
                raise ValueError(f"{name} must be [lowest, highest], not {list(bounds)}.")
        return self

    def values(self, data: pd.DataFrame) -> Floats:
        """The variable in every row, NaN where it is missing."""
        values = np.mean([self._codes(data, name) for name in self.columns], axis=0)
        if self.event is None:
            return values
        low, high = self.event
        return np.where(np.isnan(values), np.nan, (low <= values) & (values <= high))

    def _codes(self, data: pd.DataFrame, name: str) -> Floats:
        codes = clean_column(_column(data, name), name, "measure", self.missing)
        if isinstance(codes, pd.Categorical):
            raise DataError(f"The column {name!r} holds text, where numeric codes are needed.")
        low, high = self.valid or (-np.inf, np.inf)
        if (stray := np.unique(codes[(codes < low) | (codes > high) | np.isinf(codes)])).size:
            raise DataError(
                f"The column {name!r} has the codes {listing(stray)}, which are neither valid "
                "nor missing. Add them to one or the other in the params file."
            )
        return codes


class Context(BaseModel):
    """The column that names each respondent's context."""

    model_config = ConfigDict(extra="forbid")

    column: str
    characters: int | None = Field(default=None, ge=1)
    """Keep only so many; 4 turns a NUTS 3 code into its NUTS 2 region."""
    missing: list[str | int] = []
    """Whole codes that stand for an unknown context."""
    countries: list[str] = []
    """If any are given, keep only the codes that begin with one of these."""

    def labels(self, data: pd.DataFrame) -> pd.Series:
        """The context of every row as text, missing where it is unknown."""
        column = _column(data, self.column).astype(object)
        unknown = {"", *map(str, self.missing)}
        texts = {code: str(tidy_label(code)) for code in column.dropna().unique()}
        wanted = tuple(self.countries) or ("",)
        kept = {k: t for k, t in texts.items() if t not in unknown and t.startswith(wanted)}
        return column.map({code: text[: self.characters] for code, text in kept.items()})


class SurveyAnalysis(BaseModel):
    """One combination: a name from `variables` in each role."""

    outcome: str
    x: str
    r_c: str
    r_b: str
    z: str
    slope: Literal["r_c", "r_b"]
    source: Label
    link: PaperLink
    context: Context
    variables: dict[str, Variable]

    @model_validator(mode="after")
    def _roles_are_filled(self) -> Self:
        for role, name in self.roles.items():
            if name not in self.variables:
                raise ValueError(f"{role} is {name!r}, which is not among the variables.")
            if role in ("outcome", "r_b") and self.variables[name].event is None:
                raise ValueError(f"{name!r} is used as {role}, so it needs an event: [low, high].")
        if len(set(self.roles.values())) < len(self.roles):
            raise ValueError("A variable cannot have two roles in one combination.")
        return self

    @property
    def roles(self) -> dict[str, str]:
        """The variable's name in each role."""
        return {role: getattr(self, role) for role in ("outcome", *ROLES)}

    def read(self, inputs: Mapping[str, str]) -> pd.DataFrame:
        """The input file `survey`, or else the CCES, with the input file `regions` joined on."""
        if unknown := sorted(set(inputs) - {"survey", "regions"}):
            raise StudyError(f"The inputs are `survey` and `regions`, not {listing(unknown)}.")
        data = read_data(inputs["survey"]) if "survey" in inputs else load_cces()
        if "regions" not in inputs:
            return data
        regions = read_data(inputs["regions"])
        regions.index = self.context.labels(regions)
        regions = regions[regions.index.notna()].drop(columns=self.context.column)
        if regions.index.has_duplicates:
            repeated = regions.index[regions.index.duplicated()].unique()
            raise DataError(f"The regions file has several rows for {listing(repeated)}.")
        if both := [name for name in regions if name in data]:
            raise DataError(f"The survey and the regions file both have {listing(both)}.")
        labels = self.context.labels(data)
        if absent := sorted(set(labels.dropna()) - set(regions.index)):
            raise DataError(
                f"The regions file has no row for {listing(absent)}. To leave a region out, give "
                "it a row with empty cells."
            )
        return pd.concat([data, regions.reindex(labels).set_axis(data.index)], axis=1)

    def prepare(self, data: pd.DataFrame) -> BinaryData:
        """The complete rows, with binary variables as 0 and 1 and the others standardised.

        `respondents` and `contexts` count those rows. `sampled` and the contexts' sizes count all
        who have a context, as the paper does.
        """
        roles = self.roles
        frame = pd.DataFrame({role: self.variables[roles[role]].values(data) for role in roles})
        frame = frame.assign(context=self.context.labels(data).to_numpy())
        sizes, frame = frame["context"].value_counts(), frame.dropna()
        if frame.empty:
            raise DataError(f"No row has a context and all of {listing(roles.values())}.")
        for role, name in (roles | {"context": self.context.column}).items():
            if frame[role].nunique() < 2:
                raise DataError(f"{name!r} has one value only in the complete rows.")
        if (frame.groupby("context")["z"].nunique() > 1).any():
            raise DataError(f"{self.z!r} is used as z, but it varies within a context.")
        for role in ROLES:
            if self.variables[roles[role]].event is None:
                frame[role] = (frame[role] - frame[role].mean()) / frame[role].std()
        columns = {term: frame[term.split(":")].to_numpy().prod(axis=1) for term in FULL_TERMS}
        y, contexts = frame["outcome"].to_numpy(np.int64), pd.factorize(frame["context"], sort=True)
        facts = {"respondents": len(y), "contexts": len(contexts[1]), "sampled": int(sizes.sum())}
        facts |= {"smallest_context": int(sizes.min()), "largest_context": int(sizes.max())}
        codes = contexts[0].astype(np.int64)
        sample = BinaryData(y, columns, self.link, codes, discrete=True, facts=facts)
        x = sample.problem(Specification(FULL, FULL_TERMS)).x
        if np.linalg.matrix_rank(x.T @ x, hermitian=True) < x.shape[1]:
            predictors = listing(roles[role] for role in ROLES)
            raise DataError(f"{predictors} and their interactions are collinear.")
        return sample

    def rows(self, sample: BinaryData, estimator: str, rng: np.random.Generator) -> list[dict]:
        """Both settings' pairs of models, with the numbers of respondents and contexts."""
        settings = {INTERCEPTS: intercept_models(), SLOPES: slope_models(self.slope)}
        return [
            row | dict(sample.facts) | {"setting": setting}
            for setting, models in settings.items()
            for row in construction_rows(
                sample, models[-1], [(sample, model) for model in models], estimator, rng
            )
        ]


def _column(data: pd.DataFrame, name: str) -> pd.Series:
    if name not in data:
        raise DataError(no_such_column(name, data.columns))
    return data[name]
