"""A small basin whose record the loopback agencies serve."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from floodgate.basins import Basin
from floodgate.cli import main
from floodgate.records.record import Record

RELEASE, POOL = "T1-LAKE.Flow.Ave.1Hour.1Hour.rev", "P1-LAKE.Elev-Pool.Inst.1Hour.0.rev"
SITE = "USGS-03431500"


class Creek:
    """One dam above one gauge, served for twelve days, of which the middle six are fetched."""

    def __init__(self, agencies, first=date(2025, 3, 4)):
        self.agencies, self.first = agencies, first
        dam = {"id": "lake", "flows_into": "town", "travel_hours": 6, "release_max_cfs": 9000}
        dam |= {"pools_ft": {"min": 100, "guide": 110, "flood_top": 190}}
        dam |= {"elevation_ft_af": [[100, 0], [200, 100_000]]}
        dam |= {"cwms": {"office": "LRN", "release": RELEASE, "elevation": POOL}}
        gauge = {"id": "town", "usgs": "03431500", "nws": "NAST1", "stages_ft": {"minor": 15}}
        gauge |= {"rating_ft_cfs": [[1, 100], [20, 20_000]]}
        self.basin = {"id": "creek", "dams": [dam], "gauges": [gauge]}
        steps = np.arange(48)
        release, start = 1000.0 + 700 * (steps % 5), datetime(*first.timetuple()[:3], tzinfo=UTC)
        columns = {
            "lake_release_cfs": release,
            "lake_elevation_ft": 110 + steps / 2,
            "town_flow_cfs": 6000.0 + 10 * steps,
        }
        columns |= {"lake_inflow_cfs": release + 500 * 43560 / 21_600, "lake_storage_af": steps}
        step = timedelta(hours=6)
        self.known = Record("known", step, [start + n * step for n in range(48)], [], {}, columns)
        agencies.page_size = 100
        agencies.serve(Basin.model_validate(self.basin), self.known)

    def fetch(self, *options):
        Path("basin.json").write_text(json.dumps(self.basin))
        days = ["--from", str(self.first + timedelta(3)), "--to", str(self.first + timedelta(8))]
        arguments = ["fetch", "--basin", "basin.json", "--out", "out", *days, *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def record(self, *options):
        result = self.fetch(*options)
        assert result.exit_code == 0, result.output
        return pd.read_csv("out/record.csv.gz")

    def assert_whole(self, *options):
        record = self.record(*options)
        for name in "lake_release_cfs", "lake_inflow_cfs", "town_flow_cfs":
            np.testing.assert_allclose(record[name], self.known.columns[name][12:36], atol=0.1)
        assert record["filled"].isna().all()

    def assert_refused(self, message, *options):
        result = self.fetch(*options)
        assert result.exit_code == 2 and re.search(message, result.stderr), result.output
        assert not Path("out/record.csv.gz").exists()
        return result
