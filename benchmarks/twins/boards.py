"""`CandidateBody` and `CellBody` with their heads, on 9×9 Sudoku."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import ablrefl_jax as ar
from ablrefl_jax.rules import literal_table, variable_adjacency
from twins.common import RULED_OUT, Weights, dense

CELLS, DIGITS, LITERALS, UNITS = 81, 9, 729, 243
CONSTRAINTS = UNITS + CELLS


class Structure(NamedTuple):
    links: Tensor  # (literals, 4): three units, then the cell
    members: Tensor  # (constraints, 9)
    spread: Tensor  # (cells, cells)
    edges: Tensor  # (2, edges) between cells


def make_structure(device: str) -> Structure:
    rules = ar.sudoku_rules()
    cells = UNITS + np.arange(LITERALS) // DIGITS
    links = np.column_stack([literal_table(rules).constraints, cells])
    members = np.argsort(links.ravel(), kind="stable").reshape(CONSTRAINTS, DIGITS) // 4
    adjacency = np.asarray(variable_adjacency(rules))
    parts = links, members, np.float32(adjacency / math.sqrt(20)), np.argwhere(adjacency).T
    return Structure(*(torch.tensor(x, device=device) for x in parts))


class Packing(NamedTuple):
    """The candidates of a whole batch in one list, with no padding, and their constraints."""

    literals: Tensor
    links: Tensor  # (packed literals, 4)
    members: Tensor  # the packed literals of each packed constraint in turn
    offsets: Tensor


def _counts(structure: Structure, values: Tensor) -> Tensor:
    literals = torch.arange(CELLS, device=values.device) * DIGITS + values.clamp(min=0)
    units = structure.links[:, :3][literals].flatten(1)
    zeros = torch.zeros(len(values), UNITS, device=values.device)
    return zeros.scatter_add(1, units, (values >= 0).float().repeat_interleave(3, 1))


def _over_units(structure: Structure, x: Tensor) -> Tensor:
    parts = (x.index_select(1, structure.links[:, column]) for column in range(3))
    return sum(parts).view(-1, CELLS, DIGITS)


def candidates(structure: Structure, givens: Tensor) -> Tensor:
    return (_over_units(structure, _counts(structure, givens)) == 0) & (givens < 0)[..., None]


def pack(structure: Structure, live: Tensor) -> Packing:
    live = live.flatten(1)
    (literals,) = live.flatten().nonzero(as_tuple=True)
    links = structure.links[literals % LITERALS] + (literals // LITERALS * CONSTRAINTS)[:, None]
    sizes = torch.bincount(links.flatten())
    slots, sizes = (sizes > 0).cumsum(0) - 1, sizes[sizes > 0]
    members = links.flatten().int().argsort(stable=True) // 4
    return Packing(literals, slots[links], members, sizes.cumsum(0) - sizes)


def _up(x: Tensor, packing: Packing) -> Tensor:
    return functional.embedding_bag(packing.members, x, packing.offsets, mode="sum")


def _down(x: Tensor, packing: Packing) -> Tensor:
    if torch.compiler.is_compiling():  # gathers fuse with what follows
        return sum(x[packing.links[:, column]] for column in range(4))
    return functional.embedding_bag(packing.links, x, mode="sum")


class _Exchange(torch.autograd.Function):
    """Each sum's gradient is the other sum, which beats PyTorch's own scatter."""

    @staticmethod
    def forward(context: Any, x: Tensor, upwards: bool, *packing: Tensor) -> Tensor:
        context.upwards = upwards
        context.save_for_backward(*packing)
        return (_up if upwards else _down)(x.detach(), Packing(*packing))

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Any, ...]:
        transpose = _down if context.upwards else _up
        return transpose(slope.contiguous(), Packing(*context.saved_tensors)), *[None] * 5


def compact_body(
    weights: Weights,
    structure: Structure,
    live: Tensor,
    packing: Packing | None,
    noise: Tensor,
    rounds: int,
) -> Tensor:
    """Without a `packing`, the usual edge list over all literals."""
    batch, noise = len(live), noise.flatten()
    if packing is None:
        starts = torch.arange(batch, device=live.device)[:, None, None] * CONSTRAINTS
        receivers, sends = (structure.links + starts).flatten(), live.reshape(-1, 1)
        senders = torch.arange(batch * LITERALS, device=live.device).repeat_interleave(4)

        def exchange(x: Tensor, upwards: bool) -> Tensor:
            if upwards:
                totals = x.new_zeros(batch * CONSTRAINTS, x.shape[1])
                return totals.index_add(0, receivers, (x * sends).index_select(0, senders))
            totals = x.new_zeros(batch * LITERALS, x.shape[1])
            return totals.index_add(0, senders, x.index_select(0, receivers))
    else:
        noise = noise[packing.literals]

        def exchange(x: Tensor, upwards: bool) -> Tensor:
            return _Exchange.apply(x, upwards, *packing)

    inputs = noise[:, None] * weights["body/embed/kernel"][1] + weights["body/embed/bias"]
    # Every constraint with a candidate still needs exactly one.
    limits = math.log(2) * weights["body/bounds/kernel"].sum(0) + weights["body/bounds/bias"]
    h = torch.zeros_like(inputs)
    for _ in range(rounds):
        totals = (1 + exchange(h.relu().square(), True)).log()
        hidden = torch.addmm(limits, totals, weights["body/total/kernel"]).relu()
        heard = exchange(dense(weights, "body/reply", hidden), False)
        hidden = torch.addmm(heard, h, weights["body/own/kernel"]).relu()
        total = torch.addmm(h + inputs, hidden, weights["body/update/kernel"])
        h = 4 * functional.softsign(total / 4)
    if packing is None:
        return (h * sends).view(batch, CELLS, DIGITS, -1)
    state = h.new_zeros(batch * LITERALS, h.shape[1]).index_copy(0, packing.literals, h)
    return state.view(batch, CELLS, DIGITS, -1)


def cell_body(
    weights: Weights, structure: Structure, givens: Tensor, rounds: int, edge_list: bool
) -> Tensor:
    described = (givens[..., None] == torch.arange(DIGITS, device=givens.device)).float()
    h = inputs = dense(weights, "body/embed", described)
    norm = weights["body/norm/scale"], weights["body/norm/bias"]
    for _ in range(rounds):
        said = dense(weights, "body/message", h).relu()
        if edge_list:
            sent = said.index_select(1, structure.edges[0])
            heard = torch.zeros_like(said).index_add(1, structure.edges[1], sent) / math.sqrt(20)
        else:
            heard = torch.bmm(structure.spread.expand(len(h), -1, -1), said)
        hidden = dense(weights, "body/mix", torch.cat([h, heard], -1)).relu()
        total = h + inputs + dense(weights, "body/update", hidden)
        h = functional.layer_norm(total, total.shape[-1:], *norm, eps=1e-6)
    return h[:, :, None]


def heads(
    weights: Weights, structure: Structure, givens: Tensor, live: Tensor | None, state: Tensor
) -> tuple[Tensor, Tensor]:
    digits, blank = torch.arange(DIGITS, device=givens.device), givens < 0
    allowed = (givens[..., None] == digits) | (blank[..., None] if live is None else live)
    logits = torch.where(allowed, dense(weights, "intuition/logits", state).flatten(2), RULED_OUT)

    best, intuition = logits.detach().max(-1)
    chosen = intuition[..., None] == digits
    others = torch.where(chosen, RULED_OUT, logits.detach())
    # Written out, these are quicker than softmax and logsumexp over so short an axis.
    second = others.amax(-1, keepdim=True)
    odds = (others - second).clamp(min=-80).exp()
    rivals = odds / odds.sum(-1, keepdim=True)
    doubt = (odds.sum(-1).log() + second[..., 0] - best).clamp(min=-20)
    violated = (_counts(structure, intuition) != 1).float()
    in_violation = _over_units(structure, violated)

    def overall(x: Tensor) -> Tensor:
        return (x * blank).sum(-1, keepdim=True) / blank.sum(-1, keepdim=True).clamp(min=1)

    evidence = torch.broadcast_tensors(
        doubt / 4,
        (in_violation * chosen).sum(-1),
        (in_violation * rivals).sum(-1),
        in_violation.sum(-1).log1p(),
        overall(doubt / 4),
        (overall(doubt.sigmoid()) + 1e-6).log() / 4,
        violated.sum(-1, keepdim=True).log1p(),
    )
    views = state if live is None else torch.stack([chosen.float(), rivals], -2) @ state
    features = torch.cat([torch.stack(evidence, -1), views.flatten(2)], -1)
    hidden = dense(weights, "reflection/hidden", features).relu()
    return logits, doubt + dense(weights, "reflection/correction", hidden)[..., 0]
