"""Split a set of graphs, and take it in batches."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool

from ablrefl_jax.arrays import stacked
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.graphs.padding import (
    LARGEST_BATCHED,
    LARGEST_DENSE,
    SMALLEST,
    pad_graph,
    padded_size,
)
from ablrefl_jax.training.data import Batch, step_generator

_MOST_GRAPHS, _MOST_ENTRIES = 512, 2**24


def split(graphs: Sequence[Graph], seed: int) -> tuple[list[Graph], list[Graph]]:
    """Four fifths to train on, in random order, and a fifth to hold out."""
    shuffled = [graphs[i] for i in np.random.default_rng([seed, 3]).permutation(len(graphs))]
    return shuffled[len(graphs) // 5 :], shuffled[: len(graphs) // 5]


def in_groups(graphs: Iterable[Graph]) -> Iterator[list[Graph]]:
    """Consecutive graphs that have an adjacency matrix, as many as fit; any other alone."""
    group: list[Graph] = []
    entries = 0
    for graph in graphs:
        size = padded_size(graph.adjacency)
        own = size**2 if size <= LARGEST_DENSE else _MOST_ENTRIES
        if group and (entries + own > _MOST_ENTRIES or len(group) == _MOST_GRAPHS):
            yield group
            group, entries = [], 0
        group.append(graph)
        entries += own
    if group:
        yield group


def graph_sampler(
    graphs: Sequence[Graph],
    labels: Sequence[Bool[np.ndarray, "_nodes"]],
    batch_size: int,
    seed: int,
) -> Callable[[int], Batch]:
    """The batch of each step. The first graphs have the `labels`.

    A batch holds graphs of one padded size: `batch_size` of the smallest, and fewer of a larger.
    """
    sizes = np.array([padded_size(graph.adjacency) for graph in graphs])
    if sizes.max() > LARGEST_BATCHED:
        raise InputError("training takes graphs of up to 16,383 nodes and 131,072 edges")

    @functools.cache
    def example(index: int) -> Batch:
        label: Any = np.full(sizes[index], BLANK, np.int32)
        if index < len(labels):
            label[: len(labels[index])] = labels[index]
        return Batch(pad_graph(graphs[index]), label)

    def batch_at(step: int) -> Batch:
        generator = step_generator(seed, step)
        size = generator.choice(sizes)
        count = max(batch_size * SMALLEST // size, 1)
        examples = map(example, generator.choice(np.flatnonzero(sizes == size), count))
        return stacked(list(examples))

    return batch_at
