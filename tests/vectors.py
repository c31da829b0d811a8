"""A native vector environment beside Gymnasium's own."""

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode


def assert_same(ours, theirs, tolerance=0):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = tuple(ours.values()), tuple(theirs[key] for key in ours)
    if isinstance(ours, tuple) or getattr(ours, "dtype", None) == np.dtype(object):
        for each in zip(ours, theirs, strict=True):
            assert_same(*each, tolerance)
    elif tolerance and np.asarray(ours).dtype == float:
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_equals_the_stock_one(name, count, mode, options, steps=50, tolerance=0):
    native = gymnasium.make_vec(name, count, autoreset_mode=mode, **options)
    stock = gymnasium.make_vec(name, count, "sync", {"autoreset_mode": mode}, **options)
    assert (native.action_space, native.observation_space) == (stock.action_space, stock.observation_space)

    def reset(seed=None, mask=None):
        assert_same(
            *(
                e.reset(seed=seed, options=None if mask is None else {"reset_mask": mask})
                for e in (native, stock)
            )
        )

    reset(seed=5)
    native.action_space.seed(0)
    for step in range(steps):
        actions = native.action_space.sample()
        ours = native.step(actions)
        assert_same(ours, stock.step(actions), tolerance)
        if mode == AutoresetMode.DISABLED and ours[2].any():
            reset(mask=ours[2])
        if step in (3, 15):  # puts the episodes out of step with each other
            reset(seed=[None, *range(8, 7 + count)], mask=np.resize([True, step == 3, False], count))
        if step == 38:
            reset()
    return native
