"""`propagate` against brute force and MiniSAT, and its place in front of the solver."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import VALUES, VARIABLES, Problem, problems

import ablrefl_jax as ar
from ablrefl_jax.rules.cardinality import families_of

EVERY_PARTIAL = np.array(list(itertools.product(range(ar.BLANK, VALUES), repeat=VARIABLES)))
EVERY_WHOLE = EVERY_PARTIAL[(EVERY_PARTIAL >= 0).all(-1)]
SUDOKU = ar.sudoku_rules()
GIVENS, LABELS = (x.astype(np.int32) for x in ar.generate_sudoku(70, seed=3))
traced = jax.jit(jax.vmap(ar.propagate, (None, 0)))


def known(rules, assignments):
    return jax.vmap(lambda x: ar.propagate(rules, x))(assignments)


@st.composite
def unit_problems(draw):
    """Constraints of any length, so that some are empty, overlap, or can never hold."""
    literal = st.tuples(st.integers(0, VARIABLES - 1), st.integers(0, VALUES - 1))
    constraints = []
    for _ in range(draw(st.integers(0, 5))):
        weights = draw(st.dictionaries(literal, st.sampled_from([1, 1, 1, -1]), max_size=6))
        lower = draw(st.integers(-2, 2))
        constraints.append((weights, lower, lower + draw(st.integers(0, 3))))
    return draw(problems())._replace(constraints=constraints)


def assert_sound(problem, found):
    solutions = EVERY_WHOLE[[problem.holds(x) for x in EVERY_WHOLE]]
    for partial, status, forced, possible in zip(EVERY_PARTIAL, *map(np.array, found), strict=True):
        left = solutions[((solutions == partial) | (partial == ar.BLANK)).all(-1)]
        assert possible[range(VARIABLES), left].all()
        assert ((forced == left) | (forced == ar.BLANK)).all()
        if status == ar.Status.SOLVED:
            assert left.tolist() == [forced.tolist()]
        elif status == ar.Status.INFEASIBLE:
            assert not len(left)
        else:
            assert ar.BLANK in forced
            assert ((forced == partial) | (partial == ar.BLANK)).all()


@given(problems())
def test_weighted_rules_agree_with_brute_force(problem):
    assert_sound(problem, traced(problem.rules(), EVERY_PARTIAL))


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compile")
@settings(max_examples=20)
@given(unit_problems())
def test_words_of_rows_agree_with_brute_force_and_derive_all_that_sums_do(problem):
    rules = problem.rules()
    assert families_of(rules) is not None
    found = known(rules, EVERY_PARTIAL)
    assert_sound(problem, found)
    assert not np.any(found.possible & ~traced(rules, EVERY_PARTIAL).possible)


@pytest.mark.parametrize("run", [known, traced])
def test_it_finds_what_a_bound_forces(run):
    def forced(weights, lower, upper, partial):
        problem = Problem(len(partial), 2, [(weights, lower, upper)], True, 0)
        return run(problem.rules(), np.array([partial])).assignment[0].tolist()

    ones = {(i, 1): 1 for i in range(40)}
    assert forced(ones, 0, 3, [1] * 3 + [-1] * 37) == [1] * 3 + [0] * 37
    assert forced(ones, 2, 40, [0] * 38 + [-1] * 2) == [0] * 38 + [1] * 2
    assert forced({(0, 1): -1, (1, 1): 1}, 0, 1, [1, -1]) == [1, 1]
    assert forced({(0, 1): 5, (1, 1): 2, (2, 1): -3}, 4, 6, [-1] * 3) == [1, -1, -1]


def test_sudoku_verdicts_are_minisats():
    generator = np.random.default_rng(0)
    wrong = np.where(generator.random(GIVENS.shape) < 0.02, (LABELS + 1) % 9, GIVENS)
    sparse = np.where(generator.random(GIVENS.shape) < 0.3, ar.BLANK, GIVENS)
    boards = np.concatenate([GIVENS, wrong, sparse])
    found = jax.device_get(known(SUDOKU, boards))
    query = boards, np.full_like(boards, ar.BLANK), np.ones(len(boards))
    expected, decided = ar.SatSolver(SUDOKU, only_unique=True)(*query), found.status > 0
    assert np.bincount(found.status).min() > 20
    assert np.array_equal(found.status[decided], expected.status[decided])
    assert np.array_equal(found.assignment[decided], expected.solution[decided])
    assert all(map(np.array_equal, ar.propagate(SUDOKU, boards[99]), (x[99] for x in found)))


def test_known_rules_find_locked_candidates():
    board = np.full((9, 9), ar.BLANK)
    board[1:3, :3] = [[1, 2, 3], [4, 5, 6]]  # so the first box has its 0 in the first row
    assert not ar.propagate(SUDOKU, board.ravel()).possible[3:9, 0].any()
    assert traced(SUDOKU, board.reshape(1, 81)).possible[0, 3:9, 0].all()


@pytest.mark.parametrize("weight", [1, 2])
def test_cut_short_it_claims_nothing(weight):
    links = [ar.at_most("", 0, [(i, 1), (i + 1, 1)], [weight, -weight]) for i in range(9)]
    chain, start = ar.make_rules(10, 2, links), np.array([1] + [ar.BLANK] * 9)
    assert ar.propagate(chain, start, max_rounds=3).status == ar.Status.UNKNOWN
    assert ar.propagate(chain, start).assignment.tolist() == [1] * 10
    assert ar.propagate(chain, start * 7).status == ar.Status.INFEASIBLE


def watched(**options):
    """A knowledge base, and the batches that reach its solver."""
    solver, batches = ar.SatSolver(SUDOKU, **options), []

    def watch(givens, *rest):
        batches.append(givens)
        return solver(givens, *rest)

    watch.only_unique = solver.only_unique
    return ar.make_knowledge_base(SUDOKU, watch), batches


def test_only_undecided_rows_reach_the_host_and_no_callback_runs_without_any(monkeypatch):
    knowledge, batches = watched()
    solve = jax.jit(jax.vmap(lambda x: knowledge.abduce(ar.Instance(x), x * 0 + ar.BLANK, 1.0)))
    undecided = np.array(known(SUDOKU, GIVENS).status == ar.Status.UNKNOWN)
    answers = solve(GIVENS)
    assert np.array_equal(answers.solution, LABELS)
    assert np.array_equal(answers.propagated, ~undecided)
    assert np.array_equal(*batches, GIVENS[undecided]) and undecided.any()
    assert np.array_equal(solve(LABELS).solution, LABELS)
    assert len(batches) == 1


@pytest.mark.parametrize("only_unique", [False, True])
def test_a_label_spares_the_solver_and_changes_no_reward(only_unique):
    knowledge, batches = watched(only_unique=only_unique)
    empty, flags = ar.Instance(np.full(81, ar.BLANK)), np.arange(81) >= np.arange(4)[:, None]

    def rewards(label):
        batches.clear()
        found = ar.consistency_gain(knowledge, empty, LABELS[0] * (np.arange(81) < 9), flags, label)
        return found.tolist(), sum(map(len, batches))

    expected, asked = rewards(None)
    assert asked == 4
    assert rewards(LABELS[0]) == (expected, 4 * only_unique)
    assert rewards(LABELS[0] * (np.arange(81) < 9)) == (expected, 4)  # no solution, so no proof


def test_rewards_are_those_of_the_solver_alone():
    generator = np.random.default_rng(0)
    intuitions = np.where(generator.random(GIVENS.shape) < 0.05, (LABELS + 1) % 9, LABELS)
    flags = generator.random((len(GIVENS), 4, 81)) < 0.8

    def rewards(propagate):
        knowledge = ar.make_knowledge_base(SUDOKU, propagate=propagate)
        gain = jax.vmap(lambda board, *rest: ar.consistency_gain(knowledge, board, *rest))
        return gain(ar.Instance(GIVENS), intuitions, flags, LABELS)

    assert np.array_equal(rewards(True), rewards(False))
    assert 0.2 < np.mean(rewards(True) > 10) < 0.8


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compile")
@settings(max_examples=10)
@given(unit_problems(), st.integers(0, len(EVERY_PARTIAL) - 1))
def test_a_core_is_infeasible_by_itself(problem, row):
    givens, knowledge = EVERY_PARTIAL[row], ar.make_knowledge_base(problem.rules())
    kept = np.where(givens == ar.BLANK, EVERY_PARTIAL[::5], ar.BLANK)
    answers = jax.vmap(lambda x: knowledge.abduce(ar.Instance(givens), x, 1.0))(kept)
    for own, status, core in zip(
        kept, np.array(answers.status), np.array(answers.core), strict=True
    ):
        assert (status == ar.Status.SOLVED) == bool(problem.completions(givens, own))
        if status == ar.Status.INFEASIBLE:
            assert not problem.completions(givens, np.where(core, own, ar.BLANK))
