import numpy as np
import pandas as pd
import pytest

from sim.io.tables.headers import AF_PER_CFS_DAY


@pytest.fixture(scope="session")
def _run_dam():
    days = pd.date_range("2000-01-01", "2011-12-31", tz="UTC")
    random = np.random.default_rng(0)
    storms = random.exponential(5000, len(days)) * (random.random(len(days)) < 0.03)
    inflow = (200 + np.convolve(storms, [0.3, 1, 0.6, 0.3, 0.15, 0.07])[: len(days)]).round()
    guides = np.where(days.month.isin([5, 6, 7, 8, 9]), 150_000, 100_000)
    storage, release = [100_000.0], []
    for flow, guide in zip(inflow, guides, strict=True):
        wanted = 200 + (storage[-1] - guide) / 4
        release.append(round(max(50, min(wanted, 3000 - 0.2 * (flow - 200)))))
        storage.append(storage[-1] + (flow - release[-1]) * AF_PER_CFS_DAY)
    columns = {"inflow_cfs": inflow, "release_cfs": release, "storage_af": storage[1:]}
    return pd.DataFrame(columns, days, dtype=float)


@pytest.fixture
def days(_run_dam):
    """Twelve years of a made-up dam, with levels that end their days.

    Its guide is 100,000 af, and 150,000 in summer. It releases at least 50 cfs, and keeps under 3,000 cfs a
    channel that a fifth as much as its floods also runs into.
    """
    return _run_dam.copy()
