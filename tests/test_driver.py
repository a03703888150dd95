"""The batched driver, in a CPU's layout and in an accelerator's."""

import itertools
import json
import time

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import json_lines

import ablrefl_jax as ar
from ablrefl_jax.answers.boards import BoardAnswer, DigitAnswers
from ablrefl_jax.driver.batching import CallSizes
from ablrefl_jax.driver.parallel import one_ahead
from ablrefl_jax.evaluation.timing import compilations
from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.networks.images import SymbolReader
from ablrefl_jax.solvers.callback import on_host
from ablrefl_jax.solvers.cancelling import CancellingPool
from ablrefl_jax.solvers.conflicts import Conflict
from ablrefl_jax.solvers.rows import answer_rows

pytestmark = pytest.mark.usefixtures("quick_compile")

KEY, RULES = jax.random.key(0), ar.sudoku_rules(2)
KNOWLEDGE = ar.make_knowledge_base(RULES)
GIVENS, LABELS = (x.astype(np.int32) for x in ar.generate_sudoku(300, seed=0, box=2))


@pytest.fixture(params=["cpu", "accelerator"])
def layout(request, monkeypatch):
    monkeypatch.setenv("ABLREFL_LAYOUT", request.param)
    return request.param


def scripted(rows):
    """A board's features are its label, and the stage at which the network comes to that."""

    def count_rows(first):
        rows.append(len(first))
        return np.ones(len(first), np.float32)

    def advance(params, instance, key, stage):
        stage = 0.0 if stage is None else stage
        return stage + on_host(count_rows, jax.ShapeDtypeStruct((), jnp.float32))(stage)

    def read(params, instance, stage):
        label, due = instance.features[..., 0], instance.features[0, 0, 1]
        return ar.Proposal(jnp.where(stage == due, label, 0) + stage, jnp.ones(16))

    return ar.run_until_valid(ar.Network(None, None, advance, read), KNOWLEDGE.breaks, 40)


def boards_due_at(stages):
    labels = np.eye(4, dtype=np.float32)[np.resize(LABELS, (len(stages), 16))]
    features = np.stack([labels, np.broadcast_to(stages[:, None, None], labels.shape)], -1)
    return ar.Instance(np.resize(GIVENS, (len(stages), 16)), np.float32(features))


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 77, 1024])
def test_each_row_gets_its_own_stages_and_few_are_wasted(layout, count):
    rows, stages = [], np.minimum(np.random.default_rng(0).zipf(2, count), 40)
    proposals = ar.propose(scripted(rows), None, boards_due_at(stages))
    assert np.array_equal(proposals.logits.min((1, 2)), stages)
    assert np.array_equal(proposals.intuition, np.resize(LABELS, (count, 16)))
    assert stages.sum() <= sum(rows) <= stages.sum() * (1 if layout == "cpu" else 1.25)


@pytest.mark.slow
def test_a_row_halts_once_propagation_can_repair_it(layout):
    rows, boards = [], boards_due_at(np.full(64, 5))
    network = scripted(rows)
    easy = jax.vmap(lambda x: ar.propagate(RULES, x).status)(boards.givens) == ar.Status.SOLVED
    assert easy.all()
    _, early = ar.make_batch_solver(network.apply, None, KNOWLEDGE)(boards)
    assert (sum(rows), early.propagations.tolist()) == (64, [1] * 64)
    assert np.array_equal(early.solution, LABELS[:64])
    for options in ({"once": True}, {"halt_early": False}):
        _, late = ar.make_batch_solver(network.apply, None, KNOWLEDGE, **options)(boards)
        assert (late.solver_calls.any(), late.solution.tolist()) == (False, LABELS[:64].tolist())


def guess(params, instance, key):
    logits = jnp.sin(params["scale"] * jnp.arange(64.0) + instance.givens.sum()).reshape(16, 4)
    return ar.Proposal(params["squash"](logits), logits[:, 0] + 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("once", [False, True])
@pytest.mark.parametrize("kind", ["propagating", "solver alone", "own abduce"])
def test_it_gives_what_rectify_gives(layout, kind, once):
    knowledge = ar.make_knowledge_base(RULES, propagate=kind != "solver alone")
    if kind == "own abduce":
        knowledge = knowledge._replace(abduce=lambda *query: KNOWLEDGE.abduce(*query))
    changes = np.random.default_rng(0).random((2, 120, 16)) < [[[0.4]], [[0.03]]]
    boards = ar.Instance(np.where(changes[1], 0, np.where(changes[0], ar.BLANK, GIVENS[:120])))
    params = {"scale": np.float32(3), "squash": jnp.tanh}

    def one(board):
        proposal = guess(params, board, KEY)
        found = ar.rectify(knowledge, board, proposal.intuition, ar.reflect(proposal), once)
        return found._replace(intuition=proposal.intuition)

    expected = jax.jit(jax.vmap(one))(boards)
    _, found = ar.make_batch_solver(guess, params, knowledge, once)(boards)
    assert len(set(found.status)) >= 2
    assert found.propagations.any() == (kind != "solver alone")
    for name in ar.Solution._fields:
        assert np.array_equal(getattr(found, name), getattr(expected, name)), name


@pytest.mark.slow
def test_new_weights_and_repeated_calls_outside_jit_compile_nothing():
    network, board = ar.make_network(RULES, ar.CandidateBody(4, 1)), ar.Instance(GIVENS[0])

    def everything(seed):
        key = jax.random.key(seed)
        params = network.init(key, board)
        proposal = network.apply(params, board, key)
        flags = ar.sample_flags(key, proposal.flag_logits, board.open, 2)
        ar.rectify(KNOWLEDGE, board, proposal.intuition, flags[0])
        ar.consistency_gain(KNOWLEDGE, board, proposal.intuition, flags)
        ar.solver_labelled_loss(KNOWLEDGE, board, proposal)
        KNOWLEDGE.abduce(board, board.givens, 1.0), KNOWLEDGE.breaks(board, board.givens)
        ar.propagate(RULES, board.givens), ar.nelson(RULES, proposal.logits, key, 4, 2)
        for apply in (network.apply, ar.run_until_valid(network, KNOWLEDGE.breaks, 2).apply):
            ar.make_batch_solver(apply, params, KNOWLEDGE, once=True)(ar.Instance(GIVENS[:1]))

    with compilations() as first:
        everything(0)
    with compilations() as second:
        everything(1)
    assert (bool(first), second) == (True, [])


@given(st.lists(st.integers(1, 9000), min_size=1, max_size=8))
def test_calls_cover_the_rows_with_a_quarter_of_padding_at_most(counts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ABLREFL_LAYOUT", "accelerator")
        sizes = CallSizes(4096, costly=True)
    calls = [list(sizes.cut(count)) for count in counts]
    for count, own in zip(counts, calls, strict=True):
        assert [x for start, rows, _ in own for x in range(start, start + rows)] == [*range(count)]
    assert sum(size for _, _, size in itertools.chain(*calls)) <= 1.25 * sum(counts)


def test_working_ahead_keeps_the_order_and_the_results_before_a_fault():
    def items():
        yield from range(5)
        raise ar.InputError("line 6")

    found = []
    with pytest.raises(ar.InputError, match="line 6"):
        found.extend(one_ahead(str, items()))
    assert found == list("01234")


@pytest.mark.parametrize(
    ("side", "symbols"), [(4, None), (9, None), (25, [*"ABCDEFGHIJKLMNOPQRSTUVWXY"])]
)
def test_a_batch_is_written_as_its_answers_are(side, symbols):
    generator = np.random.default_rng(0)
    givens, intuitions, solutions = generator.integers(side, size=(3, 40, side * side))
    flagged = generator.random(givens.shape) < np.linspace(0, 1, 40)[:, None]
    status, counts = generator.choice([0, 1, 1, 1, 2], 40), generator.integers(12, size=(2, 40))

    def answer(found, row):
        conflict = Conflict([1], ["%s"]) if found.status == ar.Status.INFEASIBLE else None
        return BoardAnswer(found, givens[row], symbols, conflict)

    answers = DigitAnswers(ar.Solution(status, solutions, flagged, *counts, intuitions), answer)
    assert list(answers.json_lines()) == [json.dumps(x.record()) + "\n" for x in answers]
    assert answers.statuses()["solved"] == np.sum(status == ar.Status.SOLVED)


@pytest.mark.slow
def test_both_convolutions_have_the_same_parameters_and_outputs(monkeypatch):
    images, found = np.random.default_rng(0).integers(256, size=(3, 28, 28)), []
    for name in ("cpu", "accelerator"):
        monkeypatch.setenv("ABLREFL_LAYOUT", name)
        run = jax.jit(lambda x: SymbolReader(10).init_with_output(KEY, x))
        assert ("convolution" in run.lower(images).as_text().split("loc(")[0]) == (name != "cpu")
        found.append(run(images))
    assert optax.tree.norm(optax.tree.sub(*found)) < 1e-3


@pytest.mark.slow
def test_a_run_begun_with_an_accelerators_defaults_resumes_on_a_cpu(ablrefl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = zip(GIVENS[:8] + 1, LABELS[:8] + 1, strict=True)
    lines = (",".join("".join(map(str, x)) for x in pair) for pair in pairs)
    (tmp_path / "boards.csv").write_text("\n".join(lines))
    train = "train", "sudoku", "--data", "boards.csv", "--steps", 2, "--rounds", 1, "--width", 4
    monkeypatch.setenv("ABLREFL_LAYOUT", "accelerator")
    run = ablrefl(*train)[1].strip()
    assert json.loads((tmp_path / run / "run.json").read_bytes())["config"]["batch_size"] == 128
    monkeypatch.setenv("ABLREFL_LAYOUT", "cpu")
    for more in ([], ["--out", run]):
        assert f"{run} is already trained" in ablrefl(*train, *more)[2]
    assert "batch-size is 128 there" in ablrefl(*train, "--out", run, "--batch-size", 16)[2]


@pytest.mark.slow
def test_the_command_can_send_everything_to_the_solver(ablrefl, tmp_path):
    boards = ar.generate_sudoku(20, seed=4).givens + 1
    (tmp_path / "boards").write_text("\n".join("".join(map(str, x)) for x in boards))
    solve = "solve", "sudoku", tmp_path / "boards", "--json", "--max-rounds", 6
    usual, plain = (json_lines(ablrefl(*solve, *more)[1]) for more in ([], ["--no-propagation"]))
    assert [x["solution"] for x in usual] == [x["solution"] for x in plain]
    assert sum(x["propagations"] for x in usual) > 5
    assert not any(x["propagations"] for x in plain)


@pytest.mark.slow
def test_graphs_that_go_together_get_the_answers_that_they_get_alone(ablrefl, tmp_path, layout):
    graphs = [nx.gnp_random_graph(size, 0.3, size) for size in (12, 40, 20, 50, 30)]
    (tmp_path / "g.g6").write_bytes(b"".join(nx.to_graph6_bytes(x, header=False) for x in graphs))
    together = json_lines(ablrefl("solve", "clique", tmp_path / "g.g6", "--once", "--json")[1])
    assert together == [vars(ar.maximum_clique(x, once=True)) for x in graphs]


def test_weights_in_a_changed_object_or_a_python_number_are_not_stale():
    class Model:
        value = 0

    def apply(params, instance, key):
        value = params["model"].value if params["switch"] > 0 else 3
        return ar.Proposal(jnp.zeros((16, 4)).at[:, value].set(1), jnp.zeros(16))

    model, empty, found = Model(), ar.Instance(np.full((1, 16), ar.BLANK)), []
    for model.value, switch in [(0, 1.0), (2, 1.0), (2, 0.0)]:
        proposal = ar.propose(ar.Network(None, apply), {"model": model, "switch": switch}, empty)
        found.append(int(proposal.intuition[0, 0]))
    assert found == [0, 2, 3]


def test_searches_never_outnumber_the_cores_and_a_failure_cancels_the_others():
    running, most, ended = set(), [], []

    def search(row, budget):
        running.add(budget)
        most.append(len(running))
        while row and not budget.exhausted:
            time.sleep(0.001)
        running.remove(budget)
        ended.append(budget.stopped)
        return ar.Status.UNKNOWN, ar.BLANK, []

    with pytest.raises(ZeroDivisionError), CancellingPool(8) as pool:
        for _ in range(8):
            pool.submit(answer_rows, search, np.ones(50), 1, (None, None))
        time.sleep(0.2)
        raise ZeroDivisionError
    assert 0 < max(most) <= usable_cores()
    assert any(ended) and not running
