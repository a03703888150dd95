import functools
import itertools
import traceback

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest

import ablrefl_jax as ar

INSTANCES = ar.Instance(np.array([[0, ar.BLANK, ar.BLANK], [ar.BLANK, ar.BLANK, 1]]))
FIRST = ar.Instance(INSTANCES.givens[0])
PARAMS = jnp.ones((3, 4))


def repeats(instance, values):
    chosen = values[values != ar.BLANK]
    return len(set(chosen)) < len(chosen)


def permute(instance, values):
    fits = (x for x in itertools.permutations(range(3)) if np.all((values == x) | (values < 0)))
    return next(fits, None)


def apply(params, instance, key):
    return ar.Proposal(params[:, :3], params[:, 3])


def test_sound_parts_pass_and_rectify():
    own = ar.knowledge_from_python(repeats, permute)
    ar.check_knowledge_base(own, INSTANCES, 3)
    ar.check_network(apply, PARAMS, INSTANCES)
    result = ar.rectify(own, FIRST, np.array([0, 2, 2]), np.array([False, False, True]))
    assert (result.solution.tolist(), result.solver_calls) == ([0, 2, 1], 1)


def test_the_librarys_knowledge_bases_keep_the_contract():
    givens = ar.generate_sudoku(4, seed=0, box=2).givens
    ar.check_knowledge_base(ar.make_knowledge_base(ar.sudoku_rules(2)), ar.Instance(givens), 4)
    graphs = ar.stack_instances([ar.pad_graph(nx.wheel_graph(size)) for size in (4, 9)])
    ar.check_knowledge_base(ar.make_graph_knowledge_base("clique"), graphs, 2)


@pytest.mark.parametrize(
    ("breaks", "complete", "message"),
    [
        (repeats, lambda instance, values: [2, 1, 0], "changed a given"),
        (repeats, lambda instance, values: values, "blank or unknown value"),
        (repeats, lambda instance, values: values.clip(0), "answer breaks a rule"),
        (repeats, lambda instance, values: None, "completes none"),
        (
            repeats,
            lambda x, values: permute(x, values) if ar.BLANK in values else None,
            "infeasible",
        ),
        (lambda instance, values: ar.BLANK in values, permute, "said to break a rule"),
    ],
)
def test_a_faulty_knowledge_base_is_caught(breaks, complete, message):
    with pytest.raises(ar.ContractError, match=message):
        ar.check_knowledge_base(ar.knowledge_from_python(breaks, complete), INSTANCES, 3)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (lambda params: params, "must return a Proposal"),
        (lambda params: ar.Proposal(params, params), "must have the shape"),
        (lambda params: ar.Proposal(params - jnp.inf, params[:, 0]), "must be finite"),
        (lambda params: ar.Proposal(params, jnp.zeros(3)), "gradient of flag_logits"),
    ],
)
def test_a_faulty_network_is_caught(output, message):
    with pytest.raises(ar.ContractError, match=message):
        ar.check_network(lambda params, *_: output(params), PARAMS, INSTANCES)


class LicenceError(Exception):
    pass


def unlicensed(instance, values):
    raise LicenceError("expired")


@pytest.mark.parametrize("way", ["abduce", "rectify", "jit", "fit"])
def test_an_exception_keeps_its_type_and_traceback(way):
    own = ar.knowledge_from_python(repeats, unlicensed)
    repair = functools.partial(ar.rectify, own, FIRST, np.zeros(3, int))
    ways = {
        "abduce": lambda: own.abduce(FIRST, FIRST.givens, 1.0),
        "rectify": lambda: repair(np.ones(3, bool)),
        "jit": lambda: ar.with_own_errors(jax.jit(repair))(np.ones(3, bool)),
        "fit": lambda: ar.fit(
            own, INSTANCES, network=ar.Network(lambda *_: PARAMS, apply), steps=1
        ),
    }
    with pytest.raises(LicenceError, match="expired") as caught:
        ways[way]()
    assert traceback.extract_tb(caught.tb)[-1].name == "unlicensed"
