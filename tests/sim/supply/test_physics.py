import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.supply.physics import costs, step
from tests.reservoirs import pair, random_plans, random_task

seeds = st.integers(0, 10**6)


def test_transfers_are_clipped_by_pair_then_by_row_then_by_column():
    network = (
        random_task(0, size=3)
        .config.model_copy(update={"capacities": [10, 10, 10], "max_transfer_per_pair": 4})
        .network
    )
    asked = np.array([[9, 2, np.inf], [-1, 0, 3], [0, 0, 0]])
    # Row 0 is cut to 2 and 4, and halved to its storage. Column 2 then offers 2 + 3 to a room of 1.
    day = step(
        network, np.array([3.0, 5, 9]), asked, rain=np.array([0, 0, 2.0]), demand=np.array([2.0, 0, 0])
    )
    assert day.transfers == pytest.approx(np.array([[0, 1, 0.4], [0, 0, 0.6], [0, 0, 0]]))
    assert day.storage == pytest.approx([0, 5.4, 10])
    assert day.shortage == pytest.approx([0.4, 0, 0])
    assert day.overflow == pytest.approx([0, 0, 2])


def test_a_day_pays_for_what_was_really_moved():
    task = pair()
    day = step(task.network, task.initial_storage, np.array([[0, 0.25], [7, 0]]), *task.weather[0])
    assert costs(task.network, day) == (0.125, 0.75, 7.5)


@given(seeds)
def test_water_is_conserved_and_every_limit_kept(seed):
    task = random_task(seed)
    days, network = task.simulate(random_plans(task, 8)), task.network
    before = np.concatenate([np.tile(task.initial_storage, (8, 1, 1)), days.storage[:, :-1]], axis=1)
    sent, received, (rain, demand) = (
        days.transfers.sum(-1),
        days.transfers.sum(-2),
        task.weather.swapaxes(0, 1),
    )
    gained = received - sent + rain - (demand - days.shortage) - days.overflow
    assert days.storage == pytest.approx(before + gained, abs=1e-12)
    assert ((days.storage >= 0) & (days.storage <= network.capacity)).all()
    assert ((days.transfers >= 0) & (days.transfers <= network.transfer_limit)).all()
    assert (sent <= before + 1e-12).all() and (received <= network.capacity - before + 1e-12).all()
    assert (days.storage[days.shortage > 0] == 0).all()
    assert (days.storage == network.capacity)[days.overflow > 0].all()


@given(seeds)
def test_a_batch_equals_its_plans_one_by_one(seed):
    task = random_task(seed)
    plans = random_plans(task, 3)
    for together, alone in zip(task.simulate(plans), task.simulate(plans[1]), strict=True):
        assert np.array_equal(together[1], alone)


def test_emptying_and_filling_huge_reservoirs_loses_nothing_to_rounding():
    network, rng = random_task(1, size=4, unit=1e10).network, np.random.default_rng(0)
    storage = network.capacity * rng.uniform(size=(2000, 4))
    day = step(network, storage, rng.uniform(0, 1e10, (2000, 4, 4)), np.zeros(4), np.zeros(4))
    assert not day.shortage.any() and not day.overflow.any()
