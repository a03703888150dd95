import jax
import numpy as np
import pytest

from ablrefl_jax import BLANK, CandidateBody, Instance, generate_sudoku, make_network, sudoku_rules
from ablrefl_jax.networks.bodies import CellBody
from ablrefl_jax.networks.model import ReflectiveNetwork

pytestmark = pytest.mark.usefixtures("quick_compile")

KEY = jax.random.key(0)
GIVENS = generate_sudoku(1, seed=0, box=2).givens[0].astype(np.int32)


@pytest.mark.slow
@pytest.mark.parametrize("body", [CandidateBody(), CellBody()])
def test_both_bodies_keep_the_givens_and_reach_every_weight(body):
    network = make_network(sudoku_rules(2), body)
    params = jax.jit(network.init)(KEY, Instance(GIVENS))
    proposal = jax.jit(network.apply)(params, Instance(GIVENS), KEY)
    assert proposal.logits.shape == (16, 4)
    assert proposal.flag_logits.shape == (16,)
    assert np.all((proposal.intuition == GIVENS) | (GIVENS == BLANK))

    def loss(params):
        return jax.nn.log_softmax(network.apply(params, Instance(GIVENS), KEY).logits)[:, 0].sum()

    gradients = jax.tree.leaves(jax.jit(jax.grad(loss))(params)["body"])
    assert all(np.isfinite(each).all() and each.any() for each in gradients)


@pytest.fixture(scope="module")
def compact():
    module = ReflectiveNetwork(CandidateBody(rounds=3), heads={})
    return module, jax.jit(module.init)(KEY, sudoku_rules(2), Instance(GIVENS), None)


def test_the_compact_body_is_blind_to_the_names_of_digits(compact):
    module, variables = compact
    names = np.array([2, 0, 3, 1])
    renamed = np.where(GIVENS == BLANK, BLANK, names[GIVENS])
    before, after = (
        jax.jit(module.apply)(variables, sudoku_rules(2), Instance(x), None)
        for x in (GIVENS, renamed)
    )
    np.testing.assert_allclose(after.logits[:, names], before.logits, atol=1e-4)


def test_the_compact_weights_fit_another_board_size(compact):
    module, variables = compact
    proposal = jax.jit(module.apply)(variables, sudoku_rules(3), Instance(np.full(81, BLANK)), None)
    assert proposal.logits.shape == (81, 9)


def test_a_carried_state_continues_the_rounds(compact):
    short, long = (make_network(sudoku_rules(2), CandidateBody(rounds=x)) for x in (3, 6))
    arguments = compact[1]["params"], Instance(GIVENS)
    state = short.advance(*arguments, KEY, short.advance(*arguments, KEY, None))
    twice, longer = short.read(*arguments, state), long.apply(*arguments, KEY)
    np.testing.assert_allclose(twice.logits, longer.logits, atol=1e-4)
