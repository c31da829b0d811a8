"""Fit the forecast errors to real daily ensembles: `python -m floodgate.builder.calibration FOLDER`.

The folder holds `forecasts.csv.gz` (issue_date, member, lead_days, inflow_cfs) and `observed.csv` (date,
inflow_cfs). Every other winter is fitted, and the rest are kept as a check.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from floodgate.basins.forecast_errors import ForecastErrors
from floodgate.builder.drawn_scenarios import ErrorModel
from sim.schema import Array

# Fourteen days of forecasts for one place cannot show `place_correlation` or `skill_days`.
FITTED = ("first_log_sd", "daily_log_sd", "correlation_days", "timing_hours")
_MEMBERS = 59


@dataclass(frozen=True, eq=False)
class Ensembles:
    members: Array
    """`(issue, member, lead)`"""
    observed: Array
    """`(issue, lead)`"""
    next_day: Array
    """`(issue, lead − 1)`: the mean ln(flow) of the next day's forecast for the same days, or NaN."""

    def __getitem__(self, issues: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> Ensembles:
        return Ensembles(self.members[issues], self.observed[issues], self.next_day[issues])

    @property
    def error(self) -> Array:
        """The centre of each ensemble less what was observed, in ln(flow), as `(issue, lead)`."""
        return _log(self.members).mean(axis=1) - _log(self.observed)

    @property
    def scatter(self) -> Array:
        """Each member less the centre of its ensemble, in ln(flow), as `(issue × member, lead)`."""
        logs = _log(self.members)
        return (logs - logs.mean(axis=1, keepdims=True)).reshape(-1, logs.shape[-1])

    @property
    def persistence(self) -> Array:
        """By lead: how the error correlates with that of the next day's forecast for the same day."""
        later = pd.DataFrame(self.next_day - _log(self.observed[:, 1:]))
        return np.append(np.nan, later.corrwith(pd.DataFrame(self.error[:, 1:])))

    @property
    def revisions(self) -> dict[str, float]:
        """Two figures that describe how a forecast changes from one day's issue to the next."""
        known = np.isfinite(self.next_day).all(axis=1)
        before, after = _log(self.members[known, :, 1:]).mean(axis=1), self.next_day[known]
        change, slope = after - before, np.gradient((before + after) / 2, axis=1)
        shift_days = (change * slope).sum(axis=1) / (slope**2).sum(axis=1)
        return {
            "correlation from day to day": float(_day_to_day(change).mean()),
            "share that is a shift in time": float(
                ((shift_days[:, None] * slope) ** 2).sum() / (change**2).sum()
            ),
        }


def read_ensembles(folder: Path) -> tuple[Ensembles, Ensembles]:
    """Read the wetter half of the forecasts, and split it into even winters and odd ones.

    They are chosen by what they forecast, as choosing by what happened makes any forecast look too low.
    """
    rows = pd.read_csv(folder / "forecasts.csv.gz", parse_dates=["issue_date"])
    table = rows.pivot_table("inflow_cfs", ["issue_date", "member"], "lead_days")
    issues = pd.DatetimeIndex(table.index.unique("issue_date"))
    members = table.to_numpy().reshape(len(issues), -1, table.shape[1])
    daily = pd.read_csv(folder / "observed.csv", index_col="date", parse_dates=True)["inflow_cfs"]
    observed = np.array(
        [daily[issues + pd.Timedelta(days=int(lead))] for lead in table.columns], dtype=float
    ).T
    centres = pd.DataFrame(_log(members).mean(axis=1), index=issues)
    ensembles = Ensembles(
        members, observed, centres.reindex(issues + pd.Timedelta(days=1)).to_numpy()[:, :-1]
    )
    wetness = centres.to_numpy().mean(axis=1)
    wet, even = wetness >= np.median(wetness), np.array((issues - pd.Timedelta(days=183)).year % 2 == 0)
    return ensembles[wet & even], ensembles[wet & ~even]


def imitate(real: Ensembles, errors: ForecastErrors, repeats: int = 1) -> Ensembles:
    """Draw the model's forecasts of the flows that were observed."""
    observed = np.tile(real.observed, (repeats, 1))
    model, record = ErrorModel(errors, 24, _MEMBERS), [real.observed.ravel()]
    drawn = [
        model.draw([truth], [0, 1], len(truth), str(index), record) for index, truth in enumerate(observed)
    ]
    next_day = np.array([_log(second[:, 0]).mean(axis=0) for _, second in drawn])
    return Ensembles(np.array([first[:, 0] for first, _ in drawn]), observed, next_day)


def fit(real: Ensembles) -> ForecastErrors:
    """Find the parameters at which the model's errors and revisions are most like the real ones."""

    def misfit(values: Array) -> Array:
        model = imitate(real, ForecastErrors(**dict(zip(FITTED, values.tolist(), strict=True))), repeats=3)
        # The model's spread equals its error, and is measured far more exactly.
        size = np.log(model.scatter.std(axis=0) / real.error.std(axis=0))
        return np.append(
            size, [3 * (model.revisions[name] - value) for name, value in real.revisions.items()]
        )

    guess = np.array([0.3, 0.2, 1, 12])
    best = least_squares(misfit, guess, bounds=(guess / 100, guess * 10), x_scale=guess, ftol=1e-4).x
    return ForecastErrors(**{name: float(f"{value:.2g}") for name, value in zip(FITTED, best, strict=True)})


def compare(real: Ensembles, model: Ensembles) -> pd.DataFrame:
    """Tabulate the real forecasts' figures beside the model's, by lead in days."""
    both = {"real": real, "model": model}
    figures = {f"error {name}": each.error.std(axis=0) for name, each in both.items()}
    figures |= {f"spread {name}": each.scatter.std(axis=0) for name, each in both.items()}
    figures |= {
        f"next lead {name}": np.append(_day_to_day(each.error), np.nan) for name, each in both.items()
    }
    figures |= {f"next issue {name}": each.persistence for name, each in both.items()}
    return pd.DataFrame(figures, index=pd.RangeIndex(1, real.observed.shape[1] + 1, name="lead"))


def _log(flows: Array) -> Array:
    return np.log(np.maximum(flows, 1.0))


def _day_to_day(errors: Array) -> Array:
    """The correlation between the errors at each lead and at the next."""
    return np.diagonal(np.corrcoef(errors.T), offset=1)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    fitted, checked = read_ensembles(folder)
    errors = fit(fitted)
    click.echo(f'"forecast_errors": {errors.model_dump_json()}')
    for title, real in ("Fitted", fitted), ("Not fitted", checked):
        model = imitate(real, errors, repeats=10)
        click.echo(f"\n{title}: {len(real.observed)} forecasts\n{compare(real, model).round(2).to_string()}")
        for name, value in real.revisions.items():
            click.echo(f"Revisions, {name}: real {value:.2f}, model {model.revisions[name]:.2f}")


if __name__ == "__main__":
    main()
