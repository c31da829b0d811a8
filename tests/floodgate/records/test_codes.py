import numpy as np
import pytest

from floodgate.records.codes import are_codes


def codes(values, quantity="inflow_cfs", size=1):
    series = np.array(values, float)
    return series[are_codes(series, size, quantity)].tolist()


@pytest.mark.parametrize("quantity", ["inflow_cfs", "flow_cfs", "release_cfs"])
@pytest.mark.parametrize(
    "code", [998877, 99999, 888888, 9999, 99999.9, 123456, 1e6, -901, -99, -777, -8888, -32768]
)
def test_a_code_is_found_alone_in_a_run_and_at_either_end(code, quantity):
    assert codes([410, 520, 2630, 1740, code, 460], quantity) == [code]
    assert codes([code, 410, 520, 2630, 1740, 850, code, code, 460, code], quantity) == [code] * 4


def test_a_code_below_the_largest_flood_and_two_codes_together():
    assert codes([900, 99999, 800, 40_000, 210_000, 90_000, 9000]) == [99999]
    assert codes([410, 520, -901, -902, 460]) == [-901, -902]


def test_a_lake_is_not_empty_for_a_day():
    assert codes([40_000, 41_000, 0, 42_000], "storage_af") == [0]
    assert codes([0, 0, 0, 9000, 300, 0, 0], "storage_af") == []


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 0, 12_000, 0, 0],
        [20, 25, 95_000, 6000, 300, 40],
        [410, 4000, 9999, 6000, 900],
        [410, 520, -350, 1740, 460],
        [100, 100, -1200, 100, 100],
        [300, -850, 200, -901, 700, -1100],
        [5] * 6,
        [5],
        [],
    ],
)
def test_flash_floods_and_negative_inflows_survive(values):
    assert codes(values) == []
