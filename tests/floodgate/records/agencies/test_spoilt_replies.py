"""A spoilt reply gives a record that can be read, or a refusal. `FUZZ_CASES` searches further."""

import json
import os
import random
import shutil

import pytest

from floodgate.basins import load_basin
from floodgate.records.record import read_record
from tests.creek import Creek
from tests.mutations import garbled, mutated, spoilt_csv

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def spoilt_reply(creek, rng):
    chosen = rng.choice(["cwms", "cwms", "usgs", "nwps", "ratings", "forecasts", "obs"])
    creek.basin["gauges"][0]["usgs"] = "03431500" if chosen == "usgs" else None

    def tamper(service, query, reply):
        if service != chosen:
            return None
        if isinstance(reply, str):
            return 200, spoilt_csv(reply, rng) + b"\n"
        if rng.random() < 0.1:
            return 200, garbled(json.dumps(reply).encode(), rng)
        return 200, json.dumps(mutated(reply, rng))

    creek.agencies.tamper = tamper
    creek.agencies.page_size = 1000  # one page, so no link to a next one is ever spoilt into another address
    shutil.rmtree("out", ignore_errors=True)
    result = creek.fetch("--keep-gaps", "--retries", "0")
    assert result.exit_code in (0, 2), result.output
    if result.exit_code == 0:
        assert len(read_record("out/record.csv.gz", load_basin("out/basin.json")).times) == 24


@pytest.mark.slow
def test_a_spoilt_reply_is_read_or_refused(agencies):
    creek = Creek(agencies)
    for seed in range(int(os.environ.get("FUZZ_CASES", 25))):
        print("seed", seed)
        spoilt_reply(creek, random.Random(seed))
