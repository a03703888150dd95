"""A body and both heads as one network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
from jaxtyping import PRNGKeyArray

from ablrefl_jax.networks.bodies import CandidateBody, State
from ablrefl_jax.networks.heads import IntuitionHead, ReflectionHead
from ablrefl_jax.networks.proposal import Advance, Apply, Params, Proposal
from ablrefl_jax.rules.types import Instance, Rules


class ReflectiveNetwork(nn.Module):
    """Maps one instance to a proposal, and to a state from which a later call can go on.

    The rules are an argument, so `vmap` can give each instance its own.
    """

    body: nn.Module

    @nn.compact
    def __call__(
        self,
        rules: Rules,
        instance: Instance,
        key: PRNGKeyArray | None = None,
        state: State | None = None,
    ) -> tuple[Proposal, State]:
        state = self.body(rules, instance, key, state)
        logits = IntuitionHead(name="intuition")(rules, instance, state)
        flag_logits = ReflectionHead(name="reflection")(rules, instance, state, logits)
        return Proposal(logits, flag_logits), state


class Network(NamedTuple):
    """A network as pure functions of one instance. A recurrent one has `advance` too."""

    init: Callable[[PRNGKeyArray, Instance], Params]
    apply: Apply
    advance: Advance | None = None


def make_network(rules: Rules, body: nn.Module | None = None) -> Network:
    """The heads on `body` (by default a `CandidateBody`), under `rules` or an instance's own."""
    module = ReflectiveNetwork(CandidateBody() if body is None else body)

    def init(key: PRNGKeyArray, instance: Instance) -> Params:
        return module.init(key, instance.own_rules_or(rules), instance)["params"]

    def advance(params: Params, instance: Instance, key: PRNGKeyArray, state: Any) -> Any:
        return module.apply({"params": params}, instance.own_rules_or(rules), instance, key, state)

    def apply(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return advance(params, instance, key, None)[0]

    return Network(init, apply, advance)
