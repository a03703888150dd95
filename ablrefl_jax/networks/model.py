"""A body and the heads as one network."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import flax.linen as nn
import jax
from jaxtyping import PRNGKeyArray

from ablrefl_jax.networks.bodies import CandidateBody, State
from ablrefl_jax.networks.heads import IntuitionHead, ReflectionHead
from ablrefl_jax.networks.proposal import Advance, Apply, Network, Params, Proposal, Read, one_pass
from ablrefl_jax.networks.recurrence import fresh_state
from ablrefl_jax.rules.types import Instance, Rules


class ReflectiveNetwork(nn.Module):
    """The rules are an argument, so `vmap` can give each instance its own."""

    body: nn.Module
    heads: Mapping[str, nn.Module]

    def setup(self) -> None:
        self.intuition, self.reflection = IntuitionHead(), ReflectionHead()

    def __call__(self, rules: Rules, instance: Instance, key: PRNGKeyArray | None) -> Proposal:
        return self.read(rules, instance, self.advance(rules, instance, key, None))

    def advance(
        self, rules: Rules, instance: Instance, key: PRNGKeyArray | None, state: State | None
    ) -> State:
        return self.body(rules, instance, key, state)

    def read(self, rules: Rules, instance: Instance, state: State) -> Proposal:
        logits = self.intuition(rules, instance, state)
        return Proposal(
            logits,
            self.reflection(rules, instance, state, logits),
            effort=one_pass(getattr(self.body, "rounds", 1)),
            extra={name: head(state) for name, head in self.heads.items()} or None,
        )


@dataclass(frozen=True, eq=False)
class StandardHeads:
    """An `Apply` that knows its parts, so that a run folder can say how to build it again."""

    # `functools.wraps` would copy a `__dict__` to a function that may do something else.
    __slots__ = ("__weakref__", "body", "function", "halves", "rules")
    rules: Rules
    body: nn.Module
    function: Apply
    halves: tuple[Advance, Read]

    def __call__(self, params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return self.function(params, instance, key)


def make_network(
    rules: Rules, body: nn.Module | None = None, heads: Mapping[str, nn.Module] | None = None
) -> Network:
    """The two heads on `body` (by default a `CandidateBody`), under `rules` or an instance's own.

    Each of any further `heads` reads the body's state, of the shape (variables, slots, width), and
    its output is in the proposal's `extra`, under its name.
    """
    body = CandidateBody() if body is None else body
    module = ReflectiveNetwork(body, heads or {})

    def init(key: PRNGKeyArray, instance: Instance) -> Params:
        return module.init(key, instance.own_rules_or(rules), instance, None)["params"]

    def call(method: str, params: Params, instance: Instance, *more: Any) -> Any:
        own = instance.own_rules_or(rules)
        return module.apply({"params": params}, own, instance, *more, method=method)

    apply, go_on, read = (jax.jit(partial(call, x)) for x in ("__call__", "advance", "read"))

    def advance(params: Params, instance: Instance, key: PRNGKeyArray, state: Any) -> Any:
        if state is None:
            # Traced rules take the plain layout, so the packed ones are traced once, not twice.
            plain = instance._replace(rules=instance.own_rules_or(rules))
            state = fresh_state(go_on, params, plain, key)
        return go_on(params, instance, key, state)

    whole: Apply = apply if heads else StandardHeads(rules, body, apply, (advance, read))
    return Network(jax.jit(init), whole, advance, read)
