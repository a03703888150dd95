"""A Python function under `jit` runs only while it is traced, so its calls count the traces."""

import shutil
from unittest.mock import Mock

import jax
import pytest
import saved_run_recipes as recipes

import ablrefl_jax as ar
from ablrefl_jax.arrays import take
from ablrefl_jax.evaluation.timing import compilations
from ablrefl_jax.reflection.step import run_forward

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_compile")]


# A step that carries its examples over is traced once more, to find the shapes of what it carries.
@pytest.mark.parametrize(("max_rounds", "traces"), [(None, 1), (3, 2)])
def test_the_step_is_traced_once_in_a_fit_and_in_a_resumed_one(
    max_rounds, traces, tmp_path, monkeypatch
):
    forward = Mock(wraps=run_forward)
    monkeypatch.setattr("ablrefl_jax.reflection.step.run_forward", forward)

    def fit(first_step):
        forward.reset_mock()
        compiled_by = {}
        with compilations() as compiled:
            recipes.fit(
                tmp_path,
                max_rounds=max_rounds,
                optimiser="adam",
                report=lambda step, _: compiled_by.update({step: len(compiled)}),
            )
        assert list(compiled_by) == list(range(first_step, recipes.STEPS + 1))
        assert compiled_by[first_step] == compiled_by[recipes.STEPS] > 0
        assert forward.call_count == traces

    fit(first_step=1)
    shutil.rmtree(tmp_path / "checkpoints" / str(recipes.STEPS))
    fit(first_step=recipes.STOPPED_AT + 1)


@pytest.mark.parametrize("until_valid", [False, True])
def test_solve_is_not_traced_again_for_new_parameters_or_another_batch(until_valid):
    rules, boards = ar.sudoku_rules(2), ar.Instance(ar.generate_sudoku(40, seed=0, box=2).givens)
    knowledge, plain = ar.make_knowledge_base(rules), ar.make_network(rules, ar.CandidateBody(4, 1))
    calls = []

    def counted(function):
        return lambda *arguments: calls.append(function) or function(*arguments)

    network = ar.Network(plain.init, *map(counted, (plain.apply, plain.advance, plain.read)))
    if until_valid:
        network = ar.run_until_valid(network, knowledge.breaks, stages=3)
    old, new = (plain.init(jax.random.key(seed), take(boards, 0)) for seed in range(2))

    def work(params, rows):
        calls.clear()
        with compilations() as compiled:
            found = ar.solve(network, params, knowledge, take(boards, rows))
        assert (found.status == ar.Status.SOLVED).all()
        return len(calls), len(compiled)

    assert all(work(old, slice(20)))
    assert work(new, slice(20)) == (0, 0)
    assert work(jax.device_get(new), slice(20)) == (0, 0)  # as `fit` and `load` give them
    assert work(new, slice(20, 40)) == (0, 0)
