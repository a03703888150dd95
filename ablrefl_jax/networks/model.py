"""A body and both heads as one network."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jaxtyping import PRNGKeyArray

from ablrefl_jax.networks.bodies import CandidateBody, State
from ablrefl_jax.networks.heads import IntuitionHead, ReflectionHead
from ablrefl_jax.networks.proposal import Advance, Apply, Params, Proposal, Read
from ablrefl_jax.networks.recurrence import fresh_state
from ablrefl_jax.rules.types import Instance, Rules


class ReflectiveNetwork(nn.Module):
    """Maps one instance to a proposal, and to a state from which a later call can go on.

    The rules are an argument, so `vmap` can give each instance its own.
    """

    body: nn.Module

    def setup(self) -> None:
        self.intuition, self.reflection = IntuitionHead(), ReflectionHead()

    def __call__(
        self,
        rules: Rules,
        instance: Instance,
        key: PRNGKeyArray | None = None,
        state: State | None = None,
    ) -> tuple[Proposal, State]:
        state = self.advance(rules, instance, key, state)
        return self.read(rules, instance, state), state

    def advance(
        self, rules: Rules, instance: Instance, key: PRNGKeyArray | None, state: State | None
    ) -> State:
        return self.body(rules, instance, key, state)

    def read(self, rules: Rules, instance: Instance, state: State) -> Proposal:
        logits = self.intuition(rules, instance, state)
        return Proposal(logits, self.reflection(rules, instance, state, logits))


class Network(NamedTuple):
    """A network as pure functions of one instance. A recurrent one has its two halves too."""

    init: Callable[[PRNGKeyArray, Instance], Params]
    apply: Apply
    advance: Advance | None = None
    read: Read | None = None


def make_network(rules: Rules, body: nn.Module | None = None) -> Network:
    """The heads on `body` (by default a `CandidateBody`), under `rules` or an instance's own."""
    module = ReflectiveNetwork(CandidateBody() if body is None else body)

    def init(key: PRNGKeyArray, instance: Instance) -> Params:
        return module.init(key, instance.own_rules_or(rules), instance)["params"]

    def call(method: str, params: Params, instance: Instance, *more: Any) -> Any:
        own = instance.own_rules_or(rules)
        return module.apply({"params": params}, own, instance, *more, method=method)

    def apply(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return call("__call__", params, instance, key)[0]

    go_on = jax.jit(partial(call, "advance"))

    def advance(params: Params, instance: Instance, key: PRNGKeyArray, state: Any) -> Any:
        if state is None:
            # Traced rules take the plain layout, so the packed ones are traced once, not twice.
            plain = instance._replace(rules=instance.own_rules_or(rules))
            state = fresh_state(go_on, params, plain, key)
        return go_on(params, instance, key, state)

    return Network(jax.jit(init), jax.jit(apply), advance, jax.jit(partial(call, "read")))
