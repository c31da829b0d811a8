import pyomo.environ as pyo

from oracle.flood.model import two_stage_model


def fresh_pyomo(observation, commit=None):
    model = two_stage_model(observation, commit)
    solved = pyo.SolverFactory("highs").solve(model, options={"mip_rel_gap": 1e-10})
    assert pyo.check_optimal_termination(solved)
    return pyo.value(model.cost)
