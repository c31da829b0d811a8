import numpy as np
import pandas as pd

from floodgate.basins import Basin
from floodgate.basins.starter import BASIN
from floodgate.cli.checks.records import doubts
from floodgate.records.record import Record


def test_recorded_evaporation_counts_in_the_balance():
    def balance_notes(**more):
        steady = {"lake_inflow_cfs": 300, "lake_release_cfs": 200, "lake_storage_af": 40_000, **more}
        columns = {name: np.full(20, float(value)) for name, value in steady.items()}
        record = Record.daily("r", pd.date_range("2024-07-01", periods=20, tz="UTC"), columns, "real", "real")
        return [note for note in doubts(record, Basin.model_validate(BASIN)) if "change in storage" in note]

    assert "+33%" in balance_notes()[0]
    assert not balance_notes(lake_evaporation_cfs=100)
