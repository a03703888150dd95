"""Plain-Python statements of what the library must compute, and random problems to check it on."""

import itertools
import json
import shutil
import sys
from typing import NamedTuple

import networkx as nx
import pytest
from hypothesis import strategies as st

from ablrefl_jax import BLANK, bounded_count, make_rules

needs_prolog = pytest.mark.skipif(not shutil.which("swipl"), reason="needs SWI-Prolog")
COMMAND = [sys.executable, "-m", "ablrefl_jax"]

# A shifted-rows grid, with cells removed while one solution remained.
SOLUTION = "".join(str((3 * (r % 3) + r // 3 + c) % 9 + 1) for r in range(9) for c in range(9))
PUZZLE = "".join("0" if (5 * i + i // 9) % 7 < 3 else digit for i, digit in enumerate(SOLUTION))


def is_sudoku_solution(digits, puzzle):
    side = round(len(digits) ** 0.5)
    box = round(side**0.5)
    seen = set()
    for i, digit in enumerate(digits):
        row, column = divmod(i, side)
        seen |= {("r", row, digit), ("c", column, digit), (row // box, column // box, digit)}
    return (
        len(seen) == 3 * len(digits)
        and set(digits) == set(range(1, side + 1))
        and all(int(given) in (0, digit) for given, digit in zip(puzzle, digits, strict=True))
    )


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Problem(NamedTuple):
    variables: int
    values: int
    constraints: list  # of ({(variable, value): weight}, lower, upper)
    domains: list
    objective: list

    def rules(self):
        groups = [
            bounded_count(f"rule {i}", weights, lower, upper, weights.values())
            for i, (weights, lower, upper) in enumerate(self.constraints)
        ]
        return make_rules(self.variables, self.values, groups, self.domains, self.objective)

    def holds(self, assignment):
        return all(self.domains[i][v] for i, v in enumerate(assignment)) and all(
            lower <= sum(w for (i, v), w in weights.items() if assignment[i] == v) <= upper
            for weights, lower, upper in self.constraints
        )

    def value(self, assignment):
        return sum(self.objective[i][v] for i, v in enumerate(assignment))

    def completions(self, *partials):
        """All solutions that agree with each of the partial assignments."""
        return [
            list(each)
            for each in itertools.product(range(self.values), repeat=self.variables)
            if self.holds(each)
            and all(p in (BLANK, v) for x in partials for p, v in zip(x, each, strict=True))
        ]


VARIABLES, VALUES = 4, 3
partials = st.lists(
    st.sampled_from([BLANK] * 4 + list(range(VALUES))), min_size=VARIABLES, max_size=VARIABLES
)
assignments = st.lists(st.integers(0, VALUES - 1), min_size=VARIABLES, max_size=VARIABLES)


def _table(cells):
    row = st.lists(cells, min_size=VALUES, max_size=VALUES)
    return st.lists(row, min_size=VARIABLES, max_size=VARIABLES)


@st.composite
def problems(draw, objective=False):
    """Three constraints of four terms each: fixed shapes let jitted code compile once."""
    literal = st.tuples(st.integers(0, VARIABLES - 1), st.integers(0, VALUES - 1))
    weight = st.sampled_from([1, 1, 1, 2, 3, -1, -2])
    constraints = []
    for _ in range(3):
        lower = draw(st.integers(-3, 2))
        weights = draw(st.dictionaries(literal, weight, min_size=4, max_size=4))
        constraints.append((weights, lower, lower + draw(st.integers(0, 5))))
    domains = draw(_table(st.sampled_from([True] * 7 + [False])))
    gains = draw(_table(st.integers(-3, 5) if objective else st.just(0)))
    return Problem(VARIABLES, VALUES, constraints, domains, gains)


@st.composite
def graphs(draw, most_nodes=12):
    """Of any density, so that both problems are sometimes hard."""
    size, density = draw(st.integers(0, most_nodes)), draw(st.sampled_from([0.1, 0.3, 0.5, 0.8]))
    return nx.gnp_random_graph(size, density, seed=draw(st.integers(0, 10**6)))


def is_valid_set(problem, graph, nodes):
    pairs = itertools.combinations(nodes, 2)
    distinct = len(set(nodes)) == len(nodes) and set(nodes) <= set(graph)
    return distinct and all(graph.has_edge(*pair) == (problem == "clique") for pair in pairs)


def largest_size(problem, graph):
    """By networkx's branch and bound."""
    return nx.max_weight_clique(graph if problem == "clique" else nx.complement(graph), None)[1]
