import numpy as np
import pytest

from floodgate.records.resops import read_resops
from sim.errors import InputError

HEADER = "date,storage,inflow,outflow,elevation,evaporation\n"


def read(tmp_path, text):
    (tmp_path / "dam.csv").write_text(text)
    return read_resops(tmp_path / "dam.csv")


def test_units_are_converted_and_every_day_has_a_row(tmp_path):
    dam = read(tmp_path, HEADER + "2001-03-04,NA,2,NA,NA,NA\n2001-03-01,1.233482,28.31685,2.831685,30.48,7\n")
    assert dam.index.day.tolist() == [1, 2, 3, 4]
    assert dam.iloc[0].to_dict() == pytest.approx(
        {"inflow_cfs": 1000, "release_cfs": 100, "storage_af": 1000, "elevation_ft": 100}
    )
    assert np.isnan(dam.to_numpy()).sum(axis=1).tolist() == [0, 4, 4, 3]


def test_a_code_or_a_day_with_two_values_is_a_gap(tmp_path):
    dam = read(tmp_path, HEADER + "2001-03-01,-9999,2,3e38,4,NA\n2001-03-01,-9999,2,3e38,5,NA\n")
    assert dam.notna().to_numpy().tolist() == [[True, False, False, False]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,storage,inflow\n2001-03-01,1,2\n", "outflow"),
        (HEADER + "2001-03-01,1,much,3,4,NA\n", "much"),
        (HEADER + "2001-03-01 06:00,1,2,3,4,NA\n", "06:00"),
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"dam.csv: is not a dam's file from ResOpsUS: .*{cause}"):
        read(tmp_path, text)
