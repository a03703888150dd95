"""The benchmark compares like with like: PyTorch's twins give our outputs and gradients."""

import importlib
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from formulas import as_rules, random_sat, satisfied

import ablrefl_jax as ar
from ablrefl_jax.tasks import make_config

pytestmark = pytest.mark.usefixtures("quick_compile")

torch = pytest.importorskip("torch", reason="needs the benchmark extra")


@pytest.fixture
def workloads(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    return importlib.import_module("workloads")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "forms"),
    [
        *((x, ["eager", "edge list"]) for x in ("sudoku", "graph", "paper-sudoku", "paper-graph")),
        ("sudoku", ["compiled"]),  # the one twin that has code of its own for the compiler
    ],
)
def test_a_twin_gives_the_same_outputs_and_gradients(name, forms, workloads, monkeypatch):
    if forms == ["compiled"]:  # each round is compiled apart
        monkeypatch.setitem(workloads.NETWORKS, name, make_config(name, rounds=2))
    data, key, ours = workloads.make_data(name, 3), jax.random.key(1), workloads.in_jax(name)
    params, is_open = workloads.make_params(name, data), np.asarray(data.instances.open)
    with jax.default_matmul_precision("highest"):
        proposal = jax.jit(ours.forward)(params, key, data)
        loss, gradients = jax.jit(jax.value_and_grad(ours.loss))(params, key, data)
    noise = torch.tensor(workloads.noise_of(name, key, 3))
    for form in forms:
        twin, weights = (
            workloads.in_torch(name, data, form),
            workloads.common.load_weights(params, "cpu"),
        )
        for expected, found in zip(proposal[:2], twin.forward(weights, noise), strict=True):
            np.testing.assert_allclose(
                found.detach().numpy()[is_open], np.array(expected)[is_open], atol=2e-3
            )
        twin_loss = twin.loss(weights, noise)
        assert twin_loss.item() == pytest.approx(float(loss), rel=1e-3)
        twin_loss.backward()
        for path, expected in flatten_dict(gradients, sep="/").items():
            tolerance = 5e-3 * abs(expected).max() + 1e-6
            np.testing.assert_allclose(weights[path].grad, expected, atol=tolerance, err_msg=path)


def test_with_its_reward_a_twin_trains_the_reflection(workloads):
    data = workloads.make_data("sudoku", 3)
    weights = workloads.common.load_weights(workloads.make_params("sudoku", data), "cpu")
    torch.manual_seed(0)
    loss = workloads.in_torch("sudoku", data, "eager", with_reward=True).loss(weights)
    loss.backward()
    assert loss.isfinite() and weights["reflection/correction/kernel"].grad.any()


def test_the_nelson_twin_draws_from_our_distribution(workloads):
    """Which is not the uniform one, so matching it shows the same algorithm."""
    clauses, count = random_sat(6, 0, count=8, width=3), 2**16
    torch.manual_seed(0)
    theirs = importlib.import_module("twins.sampling").make_nelson(6, clauses, count)()
    ours = ar.nelson(as_rules(6, clauses), np.zeros((6, 2)), jax.random.key(0), count).samples
    assert satisfied(clauses, theirs > 0).all()
    first, second = (np.bincount(x @ 2 ** np.arange(6), minlength=64) for x in (theirs, ours))
    assert (abs(first - second) <= 5 * np.sqrt(first + second)).all()
    seen = first[first > 0]
    assert (abs(seen - seen.mean()) > 10 * np.sqrt(seen)).any()
