"""What `advise` returns, as numbers, as a report and as a figure."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from latentscale.advice.power import Requirement
from latentscale.advice.recommendation import RULE, Recommendation
from latentscale.advice.trials import LABELS
from latentscale.inference.summary import Summary, jsonable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """The simulated performance of a design. It prints as a report.

    Attributes
    ----------
    performance : DataFrame
        By estimator and parameter: `truth`, `attempts`, `n` (the converged fits), `convergence`,
        `bias`, `relative_bias`, `mse`, `coverage` and `power`, each with its `_mcse`.
    recommendation : Recommendation
        Its `method`, whether that is `adequate`, and the `reason`.
    power_curve : DataFrame
        The recommended estimator's power for the `tested` effect, by number of clusters.
    needed : Requirement or None
        The `clusters` that give `target_power`; None if the effect is zero.
    replications : DataFrame
        Every estimate of every sample.
    """

    facts: dict[str, str]
    clusters: int
    tested: str
    target_power: float
    alpha: float
    inference: str
    seed: int
    performance: pd.DataFrame
    recommendation: Recommendation
    power_curve: pd.DataFrame
    needed: Requirement | None
    replications: pd.DataFrame

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def summary(self) -> Summary:
        """The report, to print as text or to show as HTML in a notebook."""
        facts = self.facts | {
            "Simulation": f"{self.performance['attempts'].iloc[0]:,} samples, seed {self.seed}",
            "Estimator": self.recommendation.reason,
            "Power": self.power_statement,
        }
        tables = {}
        for name, rows in self.performance.groupby("parameter", sort=False):
            heading = f"{name}: true value {rows['truth'].iloc[0]:.3g}"
            tables[heading] = _estimator_table(rows.droplevel("parameter"))
        if len(curve := self.power_curve) > 1:
            columns = {self._rate: _with_errors(curve, "power"), "Samples": curve["samples"]}
            table = pd.DataFrame(columns).rename(index=lambda count: f"{count:,} clusters")
            tables[f"{self._rate} for {self.tested}"] = table.rename_axis(None)
        notes = [
            "Figures after ± are Monte Carlo standard errors. Bias, MSE and coverage rest on the "
            "fits that converged; for power, a failed fit counts as finding no effect.",
            f"Tests and intervals are two-sided, {self.inference} Wald ones at alpha = "
            f"{self.alpha:g}. The linear model is rescaled to the latent scale, and shown only "
            "for comparison.",
            RULE,
        ]
        return Summary("Advice for a planned study", facts, tables, notes)

    @property
    def power_statement(self) -> str:
        """The design's power, and the clusters that reach the target, in words."""
        if self.power_curve.empty:
            return "None: no sample could be fitted."
        rate, error = self.power_curve.loc[self.clusters, ["power", "power_mcse"]]
        found, planned = f"{rate:.1%} ± {error:.1%}", f"With {self.clusters:,} clusters"
        if self.needed is None:
            return (
                f"The true effect is zero. {planned}, the test of {self.tested!r} rejects {found}."
            )
        if not self.needed.reachable:
            return (
                f"{planned}, the test of {self.tested!r} has a power of {found}. No number of "
                f"them seems to reach {self.target_power:.0%}: the crossed factor needs more too."
            )
        basis = f"± {self.needed.mcse:.1f}"
        if self.needed.extrapolated:
            basis = "extrapolated; simulate that number to confirm it"
        return (
            f"{planned}, the test of {self.tested!r} has a power of {found}. A power of "
            f"{self.target_power:.0%} takes about {self.needed.clusters:,} clusters ({basis})."
        )

    def to_dict(self) -> dict[str, Any]:
        """All but the raw replications in plain types, ready for `json.dumps`."""
        scalars = ("clusters", "tested", "target_power", "alpha", "inference", "seed")
        return jsonable(
            {
                "design": self.facts,
                **{name: getattr(self, name) for name in scalars},
                "recommendation": asdict(self.recommendation),
                "needed": self.needed and asdict(self.needed),
                "performance": self.performance.reset_index().to_dict("records"),
                "power_curve": self.power_curve.reset_index().to_dict("records"),
            }
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Figure | Axes":
        """The simulated powers, with bars of two Monte Carlo errors, and the curve through them."""
        from latentscale.plotting import BLUE, GREY, canvas, styled

        curve = self.power_curve
        with styled():
            result, (axes,) = canvas(ax, height=3.6)
            method = LABELS.get(self.recommendation.method or "", "No estimator")
            errors = 2 * curve["power_mcse"]
            axes.errorbar(curve.index, curve["power"], errors, fmt="o", color=BLUE, label=method)
            if self.needed and self.needed.probit:
                counts = np.linspace(curve.index.min(), curve.index.max())
                power = ndtr(np.polyval(self.needed.probit[::-1], np.sqrt(counts)))
                axes.plot(counts, power, color=BLUE, linewidth=1, label="Fitted curve")
            goal = (self.target_power, "Target") if self.needed else (self.alpha, "Alpha")
            axes.axhline(goal[0], color=GREY, linestyle="--", label=goal[1])
            axes.axvline(self.clusters, color=GREY, linestyle=":", label="Planned")
            axes.set(xlabel="Clusters", ylim=(0, 1.03))
            axes.set_ylabel(f"{self._rate} for {self.tested}", parse_math=False)
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
        return result

    @property
    def _rate(self) -> str:
        return "Power" if self.needed else "False positives"


def _estimator_table(rows: pd.DataFrame) -> pd.DataFrame:
    """One parameter's measures, a row per estimator."""
    headings = {"bias": "Bias", "mse": "MSE"}
    if rows["power"].notna().any():
        rate = "Power" if rows["truth"].iloc[0] else "False positives"
        headings |= {"coverage": "Coverage", "power": rate}
    columns = {heading: _with_errors(rows, name) for name, heading in headings.items()}
    return pd.DataFrame({"Fits": rows["n"], **columns}).rename(index=LABELS).rename_axis(None)


def _with_errors(rows: pd.DataFrame, measure: str) -> pd.Series:
    """Each value with its Monte Carlo error, to two digits of the smallest error."""
    values, errors = rows[measure], rows[f"{measure}_mcse"]
    if measure in ("coverage", "power"):
        form = ".1%"
    else:
        digits = next((d for d in range(2, 7) if errors.min() >= 10.0 ** (1 - d)), None)
        form = f"z.{digits}f" if digits else ".3g"
    texts = [
        f"{value:{form}} ± {error:{form}}" for value, error in zip(values, errors, strict=True)
    ]
    return pd.Series(texts, rows.index).where(values.notna(), "-")
