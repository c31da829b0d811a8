import pytest

from sim.units import figure, points


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (769.983, "770"),
        (1929.4, "1,929"),
        (99.96, "100"),
        (0.0125, "0.0125"),
        (1.25e-5, "0.0000125"),
        (-1e-12, "0"),
        (2e15, "2e+15"),
        (float("nan"), "–"),
    ],
)
def test_a_figure_keeps_three_digits_or_is_whole(value, text):
    assert figure(value) == text


def test_a_cost_has_its_unit():
    assert list(map(points, (1, 1929.4, None))) == ["1 point", "1,929 points", "–"]
