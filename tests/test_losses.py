import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ablrefl_jax import (
    BLANK,
    Instance,
    consistency_gain,
    consistency_loss,
    labelled_loss,
    make_knowledge_base,
    sample_flags,
    size_loss,
    sudoku_rules,
)

SOLUTION = np.array([0, 1, 2, 3, 2, 3, 0, 1, 1, 0, 3, 2, 3, 2, 1, 0])
OPEN = [0, 1, 6]
INSTANCE = Instance(jnp.asarray(SOLUTION).at[np.array(OPEN)].set(BLANK))
INTUITION = jnp.asarray(SOLUTION).at[0].set(1)
FLAG_LOGITS = jnp.zeros(16).at[np.array(OPEN)].set(jnp.array([0.3, -0.8, 1.1]))


@pytest.fixture(scope="module")
def every_draw():
    """All eight sets of flags, with their rewards."""
    flags = np.zeros((8, 16), bool)
    flags[:, OPEN] = list(itertools.product([False, True], repeat=3))
    return flags, consistency_gain(make_knowledge_base(sudoku_rules(2)), INSTANCE, INTUITION, flags)


def probabilities(flag_logits, flags):
    p = jax.nn.sigmoid(flag_logits)
    return jnp.where(flags, p, 1 - p)[:, OPEN].prod(-1)


def test_the_reward_is_the_gain_in_score(every_draw):
    # Flagging the wrong cell mends three groups and earns the bonus. Flagging its twin in the
    # row mends nothing in the column, and leaves no place in the row and box for a 1.
    assert every_draw[1].tolist() == [0, 0, 2, 2, 13, 13, 13, 13]


@pytest.mark.slow
@pytest.mark.parametrize("samples", [1, 2, 3])
def test_the_estimator_averages_to_the_exact_gradient(every_draw, samples):
    flags, rewards = every_draw
    exact = jax.grad(lambda x: -probabilities(x, flags) @ rewards)(FLAG_LOGITS)

    def estimate(draws):
        chosen = jnp.asarray(flags)[draws]
        loss = jax.grad(consistency_loss)
        return loss(FLAG_LOGITS, chosen, rewards[draws], INSTANCE.open, normalise=False)

    draws = np.array(list(itertools.product(range(8), repeat=samples)))
    chance = probabilities(FLAG_LOGITS, flags)[draws].prod(-1)
    assert abs(exact).max() > 1
    np.testing.assert_allclose(chance @ jax.vmap(estimate)(draws), exact, atol=1e-4)


def test_flags_are_drawn_with_their_probabilities(every_draw):
    draws = sample_flags(jax.random.key(0), FLAG_LOGITS, INSTANCE.open, 20_000)
    shares = (draws[:, None] == every_draw[0]).all(-1).mean(0)
    five_sigma = 5 * 0.5 / np.sqrt(20_000)
    np.testing.assert_allclose(shares, probabilities(FLAG_LOGITS, every_draw[0]), atol=five_sigma)


def test_normalising_removes_the_rewards_scale(every_draw):
    flags, rewards = every_draw
    small, large = (
        jax.grad(consistency_loss)(FLAG_LOGITS, flags, scale * rewards + 7, INSTANCE.open)
        for scale in (1, 100)
    )
    np.testing.assert_allclose(small, large, atol=1e-5)
    assert small[0] < 0


def test_only_the_default_bonus_sees_a_dead_end():
    # No group is broken, but the top left cell has no digit left.
    board = jnp.full(16, BLANK).at[np.array([1, 2, 8, 12])].set(jnp.array([0, 1, 2, 3]))
    scores = {
        bonus: make_knowledge_base(sudoku_rules(2), bonus=bonus).score(Instance(board), board)
        for bonus in ("completable", "no-duplicates")
    }
    assert scores == {"completable": 12, "no-duplicates": 22}


def test_the_labelled_loss_skips_blank_labels():
    logits = jnp.log(jnp.array([[0.5, 0.5], [0.9, 0.1], [0.25, 0.75]]))
    assert labelled_loss(logits, jnp.array([0, BLANK, 0])) == pytest.approx(np.log(8) / 2)
    assert labelled_loss(logits, jnp.full(3, BLANK)) == 0


def test_the_size_loss_is_the_papers_plus_a_price():
    half, mask = jnp.array([0.0, 0.0, 9.0]), jnp.array([True, True, False])
    assert size_loss(half, mask, keep=0.8) == pytest.approx(0.3**2)
    assert size_loss(half, mask, keep=0.4) == 0
    assert size_loss(half, mask, keep=0.4, price=3.0) == pytest.approx(1.5)
