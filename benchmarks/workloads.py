"""Each network with its loss on one batch, in JAX and in PyTorch.

The flags and rewards are drawn beforehand, unless a Sudoku loss is `with_reward`. Then both sides
draw their own flags and call the library's reward, which PyTorch reaches through DLPack.
"""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import networkx as nx
import numpy as np
import torch
from torch import Tensor
from twins import boards, common, graphs

import ablrefl_jax as ar
from ablrefl_jax.graphs import node_noise, set_energy
from ablrefl_jax.networks import quick_noise
from ablrefl_jax.tasks import BOARDS_A_CHUNK, make_config, solver_for_task

NETWORKS = {
    "sudoku": make_config("sudoku"),
    "graph": make_config("independent-set"),
    "paper-sudoku": make_config("sudoku", "paper"),
    "paper-graph": make_config("independent-set", "paper"),
}
NODES, TEMPERATURE, GRAPHS_A_CHUNK = 32, 0.2, 8


class Data(NamedTuple):
    instances: ar.Instance
    labels: np.ndarray | None
    flags: np.ndarray
    rewards: np.ndarray


class Functions(NamedTuple):
    """Both take the weights and the noise: a key in JAX, and a tensor or None in PyTorch."""

    forward: Callable[..., Any]
    loss: Callable[..., Any]


def make_data(name: str, batch: int) -> Data:
    generator, samples = np.random.default_rng(0), NETWORKS[name].samples
    if "sudoku" in name:
        givens, labels = map(np.int32, ar.generate_sudoku(batch, seed=0))
        instances, labels = ar.Instance(givens), np.where(givens == ar.BLANK, labels, ar.BLANK)
    else:
        sizes = generator.integers(NODES // 2, NODES + 1, batch).tolist()
        each = (nx.gnp_random_graph(size, 0.2, seed) for seed, size in enumerate(sizes))
        instances, labels = ar.stack_instances([ar.pad_graph(x, size=NODES) for x in each]), None
    flags = generator.random((batch, samples, instances.givens.shape[1])) < 0.3
    return Data(instances, labels, flags, generator.random((batch, samples), np.float32))


def network_of(name: str) -> ar.Network:
    return solver_for_task(NETWORKS[name], None).network


def make_params(name: str, data: Data) -> Any:
    """Initial weights, shaken so that none is zero."""
    first, generator = jax.tree.map(lambda x: x[0], data.instances), np.random.default_rng(0)
    params = jax.jit(network_of(name).init)(jax.random.key(0), first)
    return jax.tree.map(lambda x: np.float32(x + generator.normal(0, 0.02, x.shape)), params)


@functools.cache
def reward() -> Callable[..., Any]:
    """Of one board: `(givens, intuition, flags, label)`."""
    with jax.ensure_compile_time_eval():  # it may first be asked for within `jit`
        knowledge = ar.make_knowledge_base(ar.sudoku_rules())
    return lambda givens, *rest: ar.consistency_gain(knowledge, ar.Instance(givens), *rest)


def in_jax(name: str, mesh: Any = None, with_reward: bool = False) -> Functions:
    """As the task's training step maps the network. The functions take the data last."""
    config, apply = NETWORKS[name], network_of(name).apply
    chunk_size = BOARDS_A_CHUNK[config.body] if "sudoku" in name else GRAPHS_A_CHUNK

    def forward(params: Any, key: Any, data: Data) -> Any:
        keys = jax.random.split(key, len(data.flags))
        return ar.over_examples(apply, chunk_size, mesh, (params,))(data.instances, keys)

    def loss(params: Any, key: Any, data: Data) -> Any:
        (logits, flag_logits, *_), mask = forward(params, key, data), data.instances.open
        if data.labels is None:
            energy = partial(set_energy, config.task, temperature=TEMPERATURE)
            intuition = jax.vmap(energy)(data.instances, logits).mean()
        else:
            intuition = ar.labelled_loss(logits, data.labels)
        flags, rewards = data.flags, data.rewards
        if with_reward:
            draw = jax.vmap(partial(ar.sample_flags, samples=config.samples))
            flags = draw(jax.random.split(key, len(mask)), flag_logits, mask)
            gain = ar.over_examples(reward(), mesh=mesh)
            rewards = gain(data.instances.givens, logits.argmax(-1), flags, data.labels)
        reflection = ar.consistency_loss(flag_logits, flags, rewards, mask)
        reflection += ar.size_loss(flag_logits, mask, config.keep)
        return intuition + config.reflection_weight * reflection

    return Functions(forward, loss)


def noise_of(name: str, key: Any, batch: int) -> np.ndarray:
    """What the JAX network draws, for a twin that is to give the same outputs."""
    draw = partial(quick_noise, count=729) if "sudoku" in name else partial(node_noise, size=NODES)
    return np.array(jax.vmap(draw)(jax.random.split(key, batch)))


def in_torch(
    name: str, data: Data, form: str, device: str = "cpu", with_reward: bool = False
) -> Functions:
    """`form` is "eager", "compiled", "cuda graphs" or "edge list"."""
    config, tensor = NETWORKS[name], partial(torch.tensor, device=device)
    modes = {"compiled": "default", "cuda graphs": "reduce-overhead"}

    def maybe_compiled(function: Any) -> Any:
        return (
            torch.compile(function, dynamic=False, mode=modes[form]) if form in modes else function
        )

    mask, flags, rewards = map(tensor, (np.asarray(data.instances.open), data.flags, data.rewards))
    make = _board_twin if "sudoku" in name else _graph_twin
    prepare, network, intuition_loss = make(name, data, form == "edge list", tensor, maybe_compiled)

    def total(logits: Tensor, flag_logits: Tensor, flags: Tensor, rewards: Tensor) -> Tensor:
        reflection = common.reflection_loss(flag_logits, flags, rewards, mask, config.keep)
        return intuition_loss(logits) + config.reflection_weight * reflection

    def loss(weights: common.Weights, *inputs: Any) -> Tensor:
        return total(*network(weights, *inputs), flags, rewards)

    def prepared(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda weights, noise=None: function(weights, *prepare(noise))

    forward = prepared(maybe_compiled(network))
    if not with_reward:
        return Functions(forward, prepared(maybe_compiled(loss)))
    gain, finish = jax.jit(jax.vmap(reward())), maybe_compiled(total)
    givens, labels = jax.device_put((data.instances.givens, data.labels))

    def rewarded_loss(weights: common.Weights) -> Tensor:
        logits, flag_logits = forward(weights)
        chances = (flag_logits.detach().sigmoid() * mask)[:, None]
        drawn = torch.rand(flags.shape, device=device) < chances
        shared = map(jax.dlpack.from_dlpack, (logits.argmax(-1).int(), drawn))
        return finish(logits, flag_logits, drawn, torch.from_dlpack(gain(givens, *shared, labels)))

    return Functions(forward, rewarded_loss)


def _board_twin(name: str, data: Data, edge_list: bool, tensor: Any, compiled: Any) -> Any:
    givens, labels = tensor(data.instances.givens).long(), tensor(data.labels).long()
    structure, rounds = boards.make_structure(givens.device), NETWORKS[name].rounds
    candidates = compiled(boards.candidates)

    def prepare(noise: Tensor | None) -> tuple[Any, ...]:
        """What has shapes that depend on the data, and so stays outside `torch.compile`."""
        if "paper" in name:
            return ()
        live = candidates(structure, givens)
        noise = torch.rand(live.shape, device=live.device) - 0.5 if noise is None else noise
        return live, None if edge_list else boards.pack(structure, live), noise

    def network(weights: common.Weights, *inputs: Any) -> tuple[Tensor, Tensor]:
        if inputs:
            live, state = inputs[0], boards.compact_body(weights, structure, *inputs, rounds)
        else:
            live, state = None, boards.cell_body(weights, structure, givens, rounds, edge_list)
        return boards.heads(weights, structure, givens, live, state)

    return prepare, network, partial(common.labelled_loss, labels=labels)


def _graph_twin(name: str, data: Data, edge_list: bool, tensor: Any, _: Any) -> Any:
    adjacency = tensor(data.instances.graph).float()
    graph, receivers, senders = adjacency.nonzero().T
    edges = torch.stack([senders, receivers]) + graph * NODES if edge_list else None
    real = tensor(data.instances.mask).float()[..., None]
    batch = graphs.Graphs(tensor(data.instances.features).flatten(2), real, adjacency, edges)
    body = graphs.gated_body if "paper" in name else graphs.node_body

    def prepare(noise: Tensor | None) -> tuple[Tensor]:
        shape = len(real), NODES, 2
        return (4 * torch.rand(shape, device=real.device) - 2 if noise is None else noise,)

    def network(weights: common.Weights, noise: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([batch.features, noise], -1)
        return graphs.heads(weights, batch, body(weights, batch, inputs, NETWORKS[name].rounds))

    return prepare, network, partial(graphs.energy, batch, temperature=TEMPERATURE)
