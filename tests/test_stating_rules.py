"""Each way to state weights, domains and an objective gives the meant rules, or an error."""

import jax
import numpy as np
import pytest

import ablrefl_jax as ar
from ablrefl_jax.arrays import fingerprint

PAIR = [(0, 1), (1, 1)]


def arrays(rules):
    return [x.tolist() for x in jax.tree.leaves(rules)]


@pytest.mark.parametrize(
    ("literals", "weights"),
    [
        (PAIR, {(1, 1): 8, (0, 1): 7}),
        (PAIR, {(1, 1): 8, (0, 0): 99, (0, 1): 7}),
        (set(PAIR), {(1, 1): 8, (0, 1): 7}),
        ([list(x) for x in PAIR], np.array([7, 8])),
        (iter(PAIR), {"a": 7, "b": 8}.values()),
    ],
)
def test_each_literal_gets_its_own_weight(literals, weights):
    rules = ar.make_rules(2, 2, [ar.at_most("r", 10, literals, weights)])
    found = zip(rules.term_literal.tolist(), rules.term_weight.tolist(), strict=True)
    assert dict(found) == {1: 7, 3: 8}


@pytest.mark.parametrize(
    ("literals", "weights", "message"),
    [
        (PAIR, {0: 7, 1: 8}, r"no weight for \(0, 1\)"),
        (PAIR, {(0, 1): 7}, r"no weight for \(1, 1\)"),
        (PAIR, {7, 8}, "list of weights"),
        (PAIR, "78", "list of weights"),
        (PAIR, 7, "list of weights"),
        (set(PAIR), [7, 8], "no order"),
        ({(0, 1): 7, (1, 1): 8}, None, "ignore the values"),
    ],
)
def test_weights_that_could_be_misread_are_refused(literals, weights, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ar.at_most("r", 10, literals, weights)


def test_a_clause_takes_no_mapping_of_signs():
    with pytest.raises(TypeError, match="ignore the values"):
        ar.clause("r", {(0, 1): True, (1, 1): False})


@pytest.mark.parametrize(
    "domains",
    [
        {0: [1], 1: {0, 2}},
        {0: range(1, 2), 1: np.array([2, 0])},
        [[False, True, False], [True, False, True]],
        [[0, 1, 0], [1, 0, 1]],
        np.array([[0.0, 1, 0], [1, 0, 1]]),
    ],
)
def test_domains_by_name_and_as_a_mask_agree(domains):
    assert ar.make_rules(2, 3, [], domains).domains.tolist() == [[0, 1, 0], [1, 0, 1]]


def test_none_is_no_limit_and_no_objective():
    assert arrays(ar.make_rules(2, 3, [], None, None)) == arrays(ar.make_rules(2, 3, []))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (3, {"domains": [[1], [2]]}, "lists of values"),
        (3, {"domains": [[1], [1]]}, "lists of values"),
        (3, {"domains": np.array([[0, 1, 2], [2, 1, 0]])}, "lists of values"),
        (2, {"domains": [[0, 1], [0, 1]]}, "lists of values"),
        (3, {"domains": [[1], [0, 2]]}, r"broadcasts to \(2, 3\)"),
        (3, {"domains": {1, 2}}, "names or sets"),
        (2, {"domains": [{0}, {1}]}, "names or sets"),
        ("rgb", {"domains": [["r"], ["g"]]}, "names or sets"),
        (["A", "B", "AB"], {"domains": {0: "AB"}}, "list of values"),
        (3, {"domains": {0: 1}}, "list of values"),
        (2, {"domains": {0: {0: False, 1: True}}}, "list of values"),
        (2, {"domains": {0: [False, True]}}, "yes or no"),
        (3, {"domains": {0: [0, 0, 1]}}, "yes or no"),
        ({"r", "g"}, {"domains": [True, False]}, "no order"),
        ({"r", "g"}, {"objective": [1, 2]}, "no order"),
        (3, {"objective": [[1], [2]]}, "gain the same"),
        (3, {"objective": 1}, "gain the same"),
        (3, {"objective": [1, 2]}, "broadcasts to"),
        (3, {"objective": {0: 7, 1: 8}}, r"\(variable, value\) pairs"),
        (3, {"objective": {(0, 1), (1, 1)}}, "names or sets"),
    ],
)
def test_tables_that_could_be_misread_are_refused(values, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ar.make_rules(2, values, [], **options)


def test_givens_must_be_by_name():
    with pytest.raises(TypeError, match="variable: value"):
        ar.make_instance(ar.make_rules(2, 2, []), [1, 0])


def mixed_rules():
    groups = [
        ar.all_different("different", "ab"),
        ar.at_most("cost", 4, [("c", 2), ("a", 0), ("c", 2), ("b", 1)], [2, -3, 1, 4]),
        ar.clause("if", [("a", 1)], [("c", 0)]),
        ar.forbidden_pairs("apart", [(("a", 2), ("c", 1))]),
    ]
    by_name = ar.make_rules("abc", 3, groups, {"b": [2, 1]}, {("c", 1): -5})
    return by_name, ar.make_rules("abc", 3, groups, [1, 0, 1], [0, 1, 2]), ar.sudoku_rules(2)


def test_the_arrays_are_those_that_saved_runs_have_hashed():
    assert (
        fingerprint(mixed_rules())
        == "12be92f331d70883ffd1cb18873e0c309723aca9f5575f44c75e52fd98b99489"
    )
