"""Going on for many rounds: halting, decimation, restarts, and training that carries a state."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from oracles import VARIABLES, partials, problems

import ablrefl_jax as ar
from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.rules.consistency import candidates
from ablrefl_jax.rules.energy import rules_energy
from ablrefl_jax.tasks.defaults import make_config
from ablrefl_jax.tasks.sudoku import pipeline

pytestmark = pytest.mark.usefixtures("quick_compile")

KEY = jax.random.key(0)
RULES = ar.make_rules(3, 3, [ar.all_different("all", range(3))])
KNOWLEDGE, BLANKS = ar.make_knowledge_base(RULES), ar.make_instance(RULES)


def counting(valid_at):
    """Sure of its answer, which is valid after exactly so many stages. Logits show the count."""

    def read(params, instance, count):
        answer = jnp.where(count == valid_at(instance), jnp.arange(3), 0)
        return ar.Proposal(params * jax.nn.one_hot(answer, 3) + count, jnp.zeros(3))

    return ar.Network(None, None, lambda *x: 1.0 + (0 if x[-1] is None else x[-1]), read)


@pytest.mark.parametrize(
    ("valid_at", "restart", "count"), [(2, False, 2), (7, False, 7), (11, False, 4), (7, True, 4)]
)
def test_it_halts_when_valid_or_else_gives_its_first_attempt(valid_at, restart, count):
    network = ar.run_until_valid(counting(lambda _: valid_at), KNOWLEDGE.breaks, 10, 4, restart)
    proposal = network.apply(9.0, BLANKS, KEY)
    assert proposal.logits.min() == count
    assert KNOWLEDGE.breaks(BLANKS, proposal.intuition) == (count != valid_at)


def test_decimation_moves_a_network_that_rests_in_doubt():
    def read(params, instance, state):
        possible = candidates(RULES, instance.givens) | (instance.givens[:, None] == np.arange(3))
        return ar.Proposal(9.0 * possible, jnp.zeros(3))

    def result(attempt):
        network = ar.Network(None, None, lambda *_: jnp.zeros(()), read)
        apply = ar.run_until_valid(network, KNOWLEDGE.breaks, stages=6, attempt=attempt).apply
        return sorted(apply(None, BLANKS, KEY).intuition.tolist())

    assert result(attempt=6) == [0, 0, 0]
    assert result(attempt=2) == [0, 1, 2]


@pytest.mark.slow
def test_an_example_keeps_its_row_until_it_is_solved_or_its_attempt_ends():
    network = counting(lambda instance: instance.features[0, 0, 0])
    network = ar.run_until_valid(network, KNOWLEDGE.breaks, stages=10, attempt=3)
    step = jax.jit(ar.make_train_step(network, KNOWLEDGE, optax.sgd(0.0)))
    state, valid, finished = ar.init_train_state(9.0, optax.sgd(0.0)), [], []
    for needed in [(2, 9), (1, 1), (1, 1), (9, 1)]:
        features = np.broadcast_to(np.reshape(needed, (2, 1, 1, 1)), (2, 3, 3, 1))
        blank = np.full((2, 3), ar.BLANK)
        state, metrics = step(state, ar.Batch(ar.Instance(blank, features), blank), KEY)
        valid.append(2 * float(metrics["network_valid"]))
        finished.append(2 * float(metrics["finished"]))
    assert (valid, finished) == ([0, 1, 1, 1], [0, 1, 2, 1])


@pytest.mark.slow
def test_a_run_resumes_with_the_examples_that_it_carried(tmp_path):
    givens, labels = ar.generate_sudoku(20, seed=0, box=2)

    def fit(out, last=None):
        def report(step, _):
            if step == last:
                raise KeyboardInterrupt

        small = {"steps": 104, "width": 4, "rounds": 1, "batch_size": 2, "samples": 1}
        rules, boards = ar.sudoku_rules(2), ar.Instance(givens)
        return ar.fit(rules, boards, labels, out=tmp_path / out, report=report, **small).params

    with pytest.raises(KeyboardInterrupt):
        fit("stopped", last=102)
    assert fingerprint(fit("stopped")) == fingerprint(fit("whole"))


@given(problems(), partials)
def test_no_value_of_a_solution_is_struck_from_the_candidates(problem, partial):
    kept = np.asarray(jax.jit(candidates)(problem.rules(), np.array(partial)))
    for solution in problem.completions(partial):
        assert kept[range(VARIABLES), solution].tolist() == [x == ar.BLANK for x in partial]


def test_sudoku_candidates_are_pencil_marks():
    givens = np.full(16, ar.BLANK)
    givens[[1, 3, 8]] = 0, 1, 2
    assert candidates(ar.sudoku_rules(2), givens)[0].tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    "group",
    [
        ar.at_most("", 1, [(0, 0), (1, 1), (2, 0)]),
        ar.exactly("", 1, [(0, 0), (1, 1), (2, 0)]),
        ar.clause("", [(0, 1)], [(1, 0), (2, 2)]),
        ar.at_most("", 5, [(0, 0), (1, 1), (2, 0)], [3, 4, 5]),
    ],
)
def test_the_energy_is_the_chance_that_a_rule_holds(group):
    rules, logits = ar.make_rules(3, 3, [group]), np.random.default_rng(0).normal(size=(3, 3))
    every = np.array(list(itertools.product(range(3), repeat=3)))
    chances = np.asarray(jax.nn.softmax(logits))[range(3), every].prod(-1)
    holds = ~np.asarray(jax.jit(jax.vmap(ar.breaks_rules, (None, 0)))(rules, every))
    energy = jax.jit(rules_energy)(rules, logits)
    assert np.exp(-3 * float(energy)) == pytest.approx(chances @ holds, abs=1e-3)


@pytest.mark.slow
def test_the_shipped_network_solves_more_boards_given_more_rounds(ablrefl, tmp_path):
    givens = ar.generate_sudoku(40, seed=7).givens
    (tmp_path / "boards").write_text("\n".join("".join(map(str, x + 1)) for x in givens))
    unaided = [
        ablrefl("solve", "sudoku", tmp_path / "boards", *more)[1].count("network alone")
        for more in (["--max-rounds", 12], ["--max-rounds", 120])
    ]
    assert unaided[0] < unaided[1]
    config = make_config("sudoku", rounds=10, max_rounds=999)
    assert pipeline(config, None, SolveOptions(once=True), None).network.apply.stages == 25
    assert "is for sudoku, not clique" in ablrefl("solve", "clique", "x", "--max-rounds", 99)[2]
