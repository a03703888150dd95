"""Random graphs of several kinds, for training without data."""

import networkx as nx
import numpy as np

from ablrefl_jax.formats.graphs.graph import Graph, as_graph


def generate_graphs(count: int, seed: int) -> list[Graph]:
    """Graphs of 8 to 128 nodes: uniform, scale-free, geometric, and overlapping communities."""
    generator = np.random.default_rng([seed, 2])
    kinds = [_uniform, _scale_free, _geometric, _geometric, _communities, _communities]
    sizes = np.exp(generator.uniform(np.log(8), np.log(128), count)).astype(int).tolist()
    return [as_graph(kinds[i % len(kinds)](generator, size)) for i, size in enumerate(sizes)]


def _uniform(generator: np.random.Generator, size: int) -> np.ndarray:
    density = np.exp(generator.uniform(np.log(1.5 / size), np.log(0.6)))
    joined = np.triu(generator.random((size, size)) < density)
    planted = generator.choice(size, generator.integers(size // 4))
    joined[np.ix_(planted, planted)] = True
    return joined


def _scale_free(generator: np.random.Generator, size: int) -> nx.Graph:
    links, seed = generator.integers(1, 6), generator.integers(2**31)
    return nx.powerlaw_cluster_graph(size, int(links), generator.random(), int(seed))


def _geometric(generator: np.random.Generator, size: int) -> np.ndarray:
    """Points of a random walk in space, joined to their nearest, much as in a molecule."""
    points = generator.normal(size=(size, 3)).cumsum(0)
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    return distances <= np.sort(distances)[:, generator.integers(2, 6), None]


def _communities(generator: np.random.Generator, size: int) -> np.ndarray:
    """A union of cliques, often around one node that knows everyone, as among co-authors."""
    joined = np.zeros((size, size), bool)
    typical = np.exp(generator.uniform(np.log(3), np.log(size)))
    for _ in range(1 + int(generator.uniform(0.5, 3) * size / typical)):
        members = generator.choice(size, 2 + int(generator.exponential(typical)))
        joined[np.ix_(members, members)] = True
    joined[generator.integers(size)] |= generator.random() < 0.7
    return joined
