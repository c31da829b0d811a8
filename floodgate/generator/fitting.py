"""Fit the generator's weather: `python -m floodgate.generator.fitting FOLDER`.

It downloads the Cumberland's record. FOLDER holds Folsom's ensembles, as for `floodgate.builder.calibration`.
Every other winter of each is fitted, and the rest are kept as a check.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import brentq, least_squares

from floodgate.basins import Basin
from floodgate.builder.calibration import Ensembles, read_ensembles
from floodgate.generator.climate import CLIMATE_FILE, Catchment, Climate
from floodgate.generator.seeds import Key
from floodgate.generator.weather import STEPS_A_DAY, WARM_UP_STEPS, Weather
from floodgate.records.cumberland import DOWNLOADS, cumberland_record, read_dams, record_basin
from floodgate.records.downloads import fetch_files
from sim.io.files import write_text
from sim.schema import Array

WINTER_DAYS = 182  # from 1 December
FLOOD_DAYS = 10
FLOODS_A_WINTER = 2
CEILING = 2.5  # times the largest day of the fitted winters

# The first guess, and the least and the most.
_SHARED = {
    "dry_below": (0.5, -0.5, 1.5),
    "rain_power": (1.4, 1, 3),
    "storm_days": (0.7, 0.2, 4),
    "near_correlation": (0.9, 0.3, 0.99),
    "reach_hours": (200, 20, 2000),
    "soil_days": (8, 2, 30),
    "soil_rain": (0.2, 0.01, 3),
    "slow_days": (15, 4, 40),
}
_OWN = {"size_cfs": (8, 0.5, 100), "quick_days": (0.7, 0.1, 3), "slow_share": (0.4, 0.05, 0.9)}
_LAKE = "center_hill"  # its forecasts are compared with Folsom's, as its floods are of much the same size


def recorded_winters(basin: Basin) -> tuple[Array, Array]:
    """The uncontrolled flows of the odd water years and of the even ones, as `(winter, place, day)`."""
    record = cumberland_record(read_dams(fetch_files(DOWNLOADS.values())), basin)
    names = [f"{dam.id}_inflow_cfs" for dam in basin.dams] + [f"{g.id}_local_cfs" for g in basin.gauges]
    table = pd.DataFrame({name: record.columns[name] for name in names}, pd.DatetimeIndex([*record.times]))
    table = table.interpolate(limit_direction="both")
    years = range(record.times[0].year + 1, record.times[-1].year + 1)
    winters = np.array([table.loc[f"{year - 1}-12-01" :].to_numpy()[:WINTER_DAYS].T for year in years])
    odd = np.array(years) % 2 == 1
    return winters[odd], winters[~odd]


def drawn_winters(weather: Weather, count: int, seed: int) -> Array:
    shape = WARM_UP_STEPS + WINTER_DAYS * STEPS_A_DAY, count, weather.places
    return _daily(weather.flows(weather.moisture(np.random.default_rng(seed).standard_normal(shape))))


def drawn_floods(weather: Weather, count: int, seed: int) -> Array:
    """The true flows of tasks, as `(task, place, day)`."""
    steps = FLOOD_DAYS * STEPS_A_DAY
    keys = (Key(str(seed)).child(index) for index in range(count))
    return _daily(np.array([weather.storm(key, range(0, steps, steps), steps, 0).flows for key in keys]))


def largest_floods(winters: Array) -> Array:
    """The days around the largest crests of all the water together, with no day twice."""
    windows = sliding_window_view(winters, FLOOD_DAYS, axis=-1)
    crests, floods = winters[:, [0, 1, 2, 3, -1], 3 : 3 + windows.shape[2]].sum(axis=1), []
    for _ in range(FLOODS_A_WINTER * len(winters)):
        winter, day = np.unravel_index(crests.argmax(), crests.shape)
        floods.append(windows[winter, :, day])
        crests[winter, max(0, int(day) - FLOOD_DAYS + 1) : day + FLOOD_DAYS] = -np.inf
    return np.array(floods)


def highest(flows: Array, days: int) -> Array:
    """The highest mean over so many days, along the last axis."""
    totals = np.cumsum(np.insert(flows, 0, 0, axis=-1), axis=-1)
    return np.asarray((totals[..., days:] - totals[..., :-days]).max(axis=-1) / days)


def _daily(flows: Array) -> Array:
    return flows.reshape(*flows.shape[:-1], -1, STEPS_A_DAY).mean(axis=-1)


def _figures(winters: Array) -> Array:
    """What the fit matches: ordinary flows, the winters' crests and volumes, and how places go together."""
    days = np.hstack([*winters])
    figures = [0.5 * np.log(np.maximum(np.quantile(days, [0.5, 0.75, 0.9, 0.97], axis=1), 1))]
    for length in 1, 3, FLOOD_DAYS:
        ranked = np.sort(highest(winters, length), axis=0)
        figures += [np.log(third.mean(axis=0)) for third in np.array_split(ranked, 3)]
    # The gauges' flows are derived from one another, so only the last tells of the weather.
    return np.concatenate([*map(np.ravel, figures), np.corrcoef(days[[0, 1, 2, 3, -1]]).ravel()])


def _least_squares(misfit: Callable[[list[float]], Array], ranges: Sequence[Sequence[float]]) -> list[float]:
    guess, least, most = np.array(ranges, dtype=float).T

    def residuals(values: Any) -> Any:
        return misfit(values.tolist())

    found = least_squares(residuals, guess, bounds=(least, most), x_scale=guess, ftol=0.01)
    return list(found.x.tolist())


def fit_flows(basin: Basin, winters: Array) -> Climate:
    """Fit the rain and the catchments. No record of rain is used, so only the flows are to be trusted."""

    def own(flows: Array) -> Array:
        """A figure of each place, less those of the gauges just above it."""
        by_id = dict(zip(basin.places, flows, strict=True))
        return flows - [sum(by_id[g.id] for g in basin.gauges if g.flows_into == name) for name in by_id]

    means, ceilings = own(winters.mean(axis=(0, 2))), CEILING * own(winters.max(axis=(0, 2)))

    def climate(values: list[float]) -> Climate:
        rows = np.reshape(values[len(_SHARED) :], (-1, len(_OWN))) * np.c_[means, np.ones((len(means), 2))]
        catchments = {
            name: Catchment(**dict(zip(_OWN, row, strict=True)), ceiling_cfs=ceiling)
            for name, row, ceiling in zip(basin.places, rows.tolist(), ceilings.tolist(), strict=True)
        }
        shared = dict(zip(_SHARED, values, strict=False))
        return Climate(**shared, known_share=1, skill_days=1, spell_moisture=0, catchments=catchments)

    wanted = _figures(winters)
    return climate(
        _least_squares(
            lambda values: _figures(drawn_winters(Weather(basin, climate(values)), 90, seed=0)) - wanted,
            [*_SHARED.values(), *[*_OWN.values()] * len(means)],
        )
    )


def fit_spells(basin: Basin, climate: Climate, winters: Array) -> Climate:
    """Make wet spells just so wet that tasks' crests and volumes are, on average, those of real floods."""

    def size(floods: Array) -> float:
        return float(np.log(floods.max(axis=-1).mean(axis=0) * floods.mean(axis=(0, 2))).mean())

    def misfit(moisture: float) -> float:
        weather = Weather(basin, climate.unchecked_copy(spell_moisture=moisture))
        return size(drawn_floods(weather, 1000, seed=0)) - size(largest_floods(winters))

    return climate.unchecked_copy(spell_moisture=brentq(misfit, 1.2, 2.2, xtol=0.02))


def drawn_ensembles(basin: Basin, climate: Climate, count: int, seed: int) -> Ensembles:
    """Forecasts of one lake in ordinary winter weather: the wetter half, as with the real ones."""
    weather, lake = Weather(basin, climate), list(basin.places).index(_LAKE)
    keys = (Key(str(seed)).child(index) for index in range(count))
    storms = [weather.storm(key, range(1), FLOOD_DAYS * STEPS_A_DAY + 1, 16, spells=False) for key in keys]
    # A real forecast is issued in the morning, half a day before its first day begins.
    members = _daily(np.array([storm.forecasts[0][:, lake, 1:] for storm in storms]))
    observed = _daily(np.array([storm.flows[lake, 1:] for storm in storms]))
    wetness = np.log(members).mean(axis=(1, 2))
    return Ensembles(members, observed, observed[:, 1:] * np.nan)[wetness >= np.median(wetness)]


def fit_forecasts(basin: Basin, climate: Climate, real: Ensembles) -> Climate:
    """Make the ensembles as wide as the real ones' errors, at each lead."""

    def with_skill(values: list[float]) -> Climate:
        return climate.unchecked_copy(known_share=values[0], skill_days=values[1])

    def misfit(values: list[float]) -> Array:
        spread = drawn_ensembles(basin, with_skill(values), 200, seed=0).scatter.std(axis=0)
        return np.asarray(np.log(spread / real.error.std(axis=0)[:FLOOD_DAYS]))

    return with_skill(_least_squares(misfit, [(0.7, 0.05, 0.99), (8, 1, 60)]))


def plot_check(basin: Basin, climate: Climate, fitted: Array, checked: Array, out: Path) -> None:
    from matplotlib.figure import Figure

    weather = Weather(basin, climate)
    winters = fitted, checked, drawn_winters(weather, 500, seed=1)
    floods = largest_floods(fitted), largest_floods(checked), drawn_floods(weather, 1000, seed=1)
    rows = {"Each winter's largest": winters, "Tasks, and the two largest floods a winter": floods}
    columns = [(place, days) for place in ("wolf_creek", "nashville") for days in (1, FLOOD_DAYS)]
    styles: dict[str, dict[str, Any]] = {
        "Record (derived), years fitted": {"marker": "o", "ls": "", "mfc": "none", "color": "0.55", "ms": 4},
        "Record (derived), years not fitted": {"marker": "o", "ls": "", "color": "black", "ms": 3},
        "Generated": {"color": "tab:blue"},
    }
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    for part, (title, samples) in zip(figure.subfigures(2, squeeze=False).flat, rows.items(), strict=True):
        part.suptitle(title, fontweight="bold")
        for axes, (place, days) in zip(part.subplots(1, len(columns)), columns, strict=True):
            for flows, (label, style) in zip(samples, styles.items(), strict=True):
                ranked = np.sort(highest(flows[:, list(basin.places).index(place)], days))[::-1] / 1000
                axes.semilogx(np.arange(1, len(ranked) + 1) / (len(ranked) + 1), ranked, label=label, **style)
            what = "crest" if days == 1 else f"{days}-day mean"
            axes.set(xlim=(1.1, 0.005), ylim=0, xlabel="Share that are larger", ylabel="1,000 cfs")
            axes.set_title(f"{basin.places[place].name}: {what}", fontsize=10)
    figure.axes[0].legend(fontsize=7)
    figure.savefig(out, dpi=80)


def check(basin: Basin, climate: Climate, winters: Array, real: Ensembles) -> str:
    """Tables of the model's figures over the record's, and of its forecasts' errors beside the real ones."""
    weather = Weather(basin, climate)
    pairs = {
        "winters": (drawn_winters(weather, 500, seed=1), winters),
        "tasks": (drawn_floods(weather, 1000, seed=1), largest_floods(winters)),
    }
    ratios = {
        f"{name}: {days}-day": highest(drawn, days).mean(axis=0) / highest(recorded, days).mean(axis=0)
        for name, (drawn, recorded) in pairs.items()
        for days in (1, FLOOD_DAYS)
    }
    model = drawn_ensembles(basin, climate, 600, seed=1)
    errors = {
        "real error": real.error.std(axis=0)[:FLOOD_DAYS],
        "real spread": real.scatter.std(axis=0)[:FLOOD_DAYS],
        "model error": model.error.std(axis=0),
    }
    tables = pd.DataFrame(ratios, list(basin.places)), pd.DataFrame(errors, range(1, FLOOD_DAYS + 1)).T
    return "\n".join(table.round(2).to_string() for table in tables)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=Path, default=Path("data") / CLIMATE_FILE, show_default=True)
@click.option("--plot", type=Path, default="docs/images/weather.png", show_default=True)
def main(folder: Path, out: Path, plot: Path) -> None:
    basin = record_basin()
    winters, ensembles = recorded_winters(basin), read_ensembles(folder)
    climate = fit_forecasts(basin, fit_flows(basin, winters[0]), ensembles[0])
    climate = fit_spells(basin, climate, winters[0])
    rounded = json.loads(climate.model_dump_json(), parse_float=lambda text: float(f"{float(text):.3g}"))
    write_text(out, json.dumps(rounded, indent=2) + "\n")
    climate = Climate.model_validate(rounded)
    plot_check(basin, climate, *winters, plot)
    for title, recorded, real in zip(("Fitted", "Not fitted"), winters, ensembles, strict=True):
        click.echo(f"{title}: {len(recorded)} winters\n{check(basin, climate, recorded, real)}\n")


if __name__ == "__main__":
    main()
