"""The benchmark compares like with like: PyTorch's twins give our outputs and gradients."""

import importlib
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

torch = pytest.importorskip("torch", reason="needs the benchmark extra")


@pytest.mark.parametrize("name", ["sudoku", "graph", "paper-sudoku", "paper-graph"])
def test_a_twin_gives_the_same_outputs_and_gradients(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    workloads = importlib.import_module("workloads")
    data, key, ours = workloads.make_data(name, 3), jax.random.key(1), workloads.in_jax(name)
    params, is_open = workloads.make_params(name, data), np.asarray(data.instances.open)
    with jax.default_matmul_precision("highest"):
        proposal = jax.jit(ours.forward)(params, key, data)
        loss, gradients = jax.jit(jax.value_and_grad(ours.loss))(params, key, data)
    noise = torch.tensor(workloads.noise_of(name, key, 3))
    for form in ("eager", "edge list"):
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
