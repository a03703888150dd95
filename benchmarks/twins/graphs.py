"""`NodeBody` and `GatedGraphBody` with their heads, for independent sets."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ablrefl_jax.graphs import CONFLICT_COST
from twins.common import RULED_OUT, Weights, dense


class Graphs(NamedTuple):
    features: Tensor  # (batch, nodes, features)
    real: Tensor  # (batch, nodes, 1), 0 on padding
    adjacency: Tensor  # (batch, nodes, nodes)
    edges: Tensor | None  # (2, edges) over the whole batch, for the edge-list form


def neighbour_sum(graphs: Graphs, x: Tensor) -> Tensor:
    if graphs.edges is None:
        return graphs.adjacency @ x
    flat, (senders, receivers) = x.flatten(0, 1), graphs.edges
    return torch.zeros_like(flat).index_add(0, receivers, flat.index_select(0, senders)).view_as(x)


def node_body(weights: Weights, graphs: Graphs, inputs: Tensor, rounds: int) -> Tensor:
    h = embedded = dense(weights, "body/embed", inputs)
    own = torch.eye(h.shape[1], device=h.device)
    strangers = (1 - graphs.adjacency - own) * graphs.real.mT
    for _ in range(rounds):
        said = 8 * (dense(weights, "body/message", h) / 4).tanh()
        near, far = said.exp().chunk(2, -1)
        if graphs.edges is None:
            far = strangers @ far
        else:
            far = far * graphs.real
            far = (far.sum(1, keepdim=True) - far - neighbour_sum(graphs, far)).relu()
        heard = (1 + torch.cat([neighbour_sum(graphs, near), far], -1)).log() / 4
        mixed = dense(weights, "body/mix", torch.cat([h, heard], -1))
        update = dense(weights, "body/update", torch.cat([mixed, said / 4 - heard], -1).relu())
        total = h + embedded + update
        h = functional.rms_norm(total, total.shape[-1:], weights["body/norm/scale"], 1e-6)
    return h


def gated_body(weights: Weights, graphs: Graphs, inputs: Tensor, rounds: int) -> Tensor:
    query = dense(weights, "body/query", inputs)
    scores = dense(weights, "body/sender", query).mT + dense(weights, "body/receiver", query)
    joined = graphs.adjacency + torch.eye(inputs.shape[1], device=inputs.device) > 0
    attention = torch.where(joined, functional.leaky_relu(scores, 0.2), RULED_OUT).softmax(-1)
    h = (functional.leaky_relu(attention @ query) + dense(weights, "body/skip", inputs)).tanh()

    def joint(side: str, part: str) -> Tensor:
        return torch.cat([weights[f"body/gate/{side}{gate}/{part}"] for gate in "rzn"], -1)

    own_bias = functional.pad(weights["body/gate/hn/bias"], (2 * h.shape[-1], 0))
    gates = joint("i", "kernel").T, joint("h", "kernel").T, joint("i", "bias"), own_bias
    scale = graphs.adjacency.sum(-1, keepdim=True).clamp(min=1).rsqrt()
    for _ in range(rounds):
        heard = neighbour_sum(graphs, dense(weights, "body/message", h) * scale) * scale
        h = torch.gru_cell(heard.flatten(0, 1), h.flatten(0, 1), *gates).view_as(h)
    return h


def heads(weights: Weights, graphs: Graphs, state: Tensor) -> tuple[Tensor, Tensor]:
    preference = 3 * dense(weights, "intuition", state) - 2
    preference = torch.where(graphs.real > 0, preference, RULED_OUT)
    logits = torch.cat([torch.zeros_like(preference), preference], -1)

    state, preference = state.detach(), preference.detach()
    chosen = (preference > 0).float()
    doubt, blockers = -preference.abs().log1p(), neighbour_sum(graphs, chosen)
    clashing, addable = chosen * (blockers > 0), (1 - chosen) * (blockers == 0)
    counts = (blockers == torch.arange(3, device=state.device)).float()
    evidence = torch.cat([doubt, chosen, clashing, addable, blockers.log1p(), counts, state], -1)
    h = dense(weights, "reflection/Dense_0", evidence).relu()
    for layer in (1, 3):
        said = (6 * (dense(weights, f"reflection/Dense_{layer}", h) / 3).tanh()).exp()
        heard = neighbour_sum(graphs, torch.cat([said * chosen, said * (1 - chosen)], -1))
        both = torch.cat([h, heard.log1p() / 3], -1)
        h = h + dense(weights, f"reflection/Dense_{layer + 1}", both).relu()
    correction = dense(weights, "reflection/Dense_5", h)
    return logits, (doubt + 6 * clashing + 3 * addable + correction)[..., 0]


def energy(graphs: Graphs, logits: Tensor, temperature: float) -> Tensor:
    """`set_energy`, averaged over the batch."""
    log_in, log_out = (functional.logsigmoid(sign * logits[..., 1:]) for sign in (1, -1))
    chosen = log_in.exp() * graphs.real
    entropy = -(chosen * log_in + (graphs.real - chosen) * log_out)
    conflicts = chosen * neighbour_sum(graphs, chosen) / 2
    return (CONFLICT_COST * conflicts - chosen - temperature * entropy).sum() / len(logits)
