"""Formulas for the sampling experiments, and their exact answers by a truth table."""

import networkx as nx
import numpy as np
from scipy.special import softmax

import ablrefl_jax as ar

Clauses = list[list[int]]


def random_sat(variables: int, seed: int, count: int | None = None, width: int = 5) -> Clauses:
    """As NELSON's authors draw them: by default, as many clauses as variables."""
    generator, count = np.random.default_rng([seed, variables]), count or variables
    chosen = [generator.choice(variables, width, replace=False) + 1 for _ in range(count)]
    return (np.array(chosen) * generator.choice([-1, 1], (count, width))).tolist()


def sink_free(graph: nx.Graph) -> Clauses:
    """A variable is true if its edge points from its first node. Each node needs an edge out."""
    leaving: dict[int, list[int]] = {node: [] for node in graph}
    for number, (first, second) in enumerate(graph.edges, 1):
        leaving[first].append(number)
        leaving[second].append(-number)
    return list(leaving.values())


def as_rules(variables: int, clauses: Clauses) -> ar.Rules:
    literals = ([(abs(x) - 1, int(x > 0)) for x in clause] for clause in clauses)
    return ar.make_rules(variables, 2, [ar.clause("clause", each) for each in literals])


def satisfied(clauses: Clauses, rows: np.ndarray) -> np.ndarray:
    holds = (np.any([rows[:, abs(x) - 1] == (x > 0) for x in clause], 0) for clause in clauses)
    return np.all(list(holds), 0)


def solutions_of(variables: int, clauses: Clauses) -> np.ndarray:
    rows = (np.arange(2**variables)[:, None] >> np.arange(variables) & 1).astype(np.int8)
    return rows[satisfied(clauses, rows)]


def weights_of(solutions: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return softmax(solutions @ (logits[:, 1] - logits[:, 0]))
