"""Layers and losses that the twins share. Tensors have the batch first."""

from typing import Any

import numpy as np
import torch
from flax.traverse_util import flatten_dict
from torch import Tensor
from torch.nn import functional

RULED_OUT = -1e4
Weights = dict[str, Tensor]


def load_weights(params: Any, device: str) -> Weights:
    named = flatten_dict(params, sep="/").items()
    return {k: torch.tensor(np.asarray(x), device=device, requires_grad=True) for k, x in named}


def dense(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}/kernel"].T, weights.get(f"{name}/bias"))


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    return (x * mask).sum() / mask.sum().clamp(min=1)


def labelled_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=-1)


def reflection_loss(
    flag_logits: Tensor, flags: Tensor, rewards: Tensor, mask: Tensor, keep: float
) -> Tensor:
    """The consistency loss plus the size loss."""
    advantage = rewards - (rewards.sum(-1, keepdim=True) - rewards) / (rewards.shape[-1] - 1)
    drawn = mask.any(-1, keepdim=True).expand_as(rewards)
    advantage = advantage / (masked_mean(advantage**2, drawn).sqrt() + 1e-6)
    signed = torch.where(flags, flag_logits[:, None], -flag_logits[:, None])
    log_probability = (functional.logsigmoid(signed) * mask[:, None]).sum(-1)
    size = (masked_mean(flag_logits.sigmoid(), mask) - (1 - keep)).relu() ** 2
    return size - masked_mean(advantage * log_probability, drawn)
