"""The records that every part of the library shares."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Bool, Int, Num, Real

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK

_LARGEST_FOLDED = 100_000  # terms and literals; a 25×25 Sudoku has 62,500

Assignment = Int[Array, "variables"]
Mask = Bool[Array, "variables"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Rules:
    """Finite-domain variables under constraints `lower <= sum(weight * [y[i] == v]) <= upper`.

    The terms of all constraints lie in one flat list, ordered by constraint, so memory is linear
    in the rules' size. Build one with `make_rules`.
    """

    domains: Bool[Array, "*batch variables values"]
    objective: Int[Array, "*batch variables values"]  # to maximise; all zero where there is none
    term_constraint: Int[Array, "*batch terms"]
    term_literal: Int[Array, "*batch terms"]  # variable * num_values + value
    term_weight: Int[Array, "*batch terms"]
    lower: Int[Array, "*batch constraints"]
    upper: Int[Array, "*batch constraints"]
    group: Int[Array, "*batch constraints"]
    group_names: tuple[str, ...] = field(metadata={"static": True})
    group_kinds: tuple[str, ...] = field(metadata={"static": True})
    variable_names: tuple[Hashable, ...] | None = field(default=None, metadata={"static": True})
    value_names: tuple[Hashable, ...] | None = field(default=None, metadata={"static": True})

    @property
    def variables(self) -> Sequence[Hashable]:
        return self.variable_names or range(self.num_variables)

    @property
    def values(self) -> Sequence[Hashable]:
        return self.value_names or range(self.num_values)

    @property
    def num_variables(self) -> int:
        return self.domains.shape[-2]

    @property
    def num_values(self) -> int:
        return self.domains.shape[-1]

    @property
    def num_constraints(self) -> int:
        return self.lower.shape[-1]


class Instance(NamedTuple):
    """One problem under some rules; or a batch of them, along leading axes."""

    givens: Int[Array, "*batch variables"]  # BLANK where the value is to be found
    features: Real[Array, "*batch variables values features"] | None = None  # for the network
    mask: Bool[Array, "*batch variables"] | None = None  # False on padding
    # For rules that follow from a graph: its adjacency matrix, or each edge in both directions.
    graph: Bool[Array, "*batch variables variables"] | jraph.GraphsTuple | None = None
    rules: Rules | None = None  # its own, in place of shared ones; see `stack_instances`
    inputs: Num[Array, "..."] | None = None  # raw, such as images; see `with_perception`

    def own_rules_or(self, shared: Rules) -> Rules:
        if self.rules is None and shared.domains.ndim > 2:
            raise ValueError("these instances need their own rules; see stack_instances")
        if self.rules is not None:
            return self.rules
        is_large = shared.term_weight.size + shared.domains.size > _LARGEST_FOLDED
        # XLA would otherwise work out what follows from large rules while it compiles, slowly.
        is_compiling = isinstance(self.givens, jax.core.Tracer)
        return jax.lax.optimization_barrier(shared) if is_large and is_compiling else shared

    @property
    def real(self) -> Bool[Array, "*batch variables"]:
        """The positions that are not padding."""
        return jnp.ones(jnp.shape(self.givens), bool) if self.mask is None else self.mask

    @property
    def open(self) -> Bool[Array, "*batch variables"]:
        """The positions to be found: neither given nor padding."""
        blank = jnp.equal(self.givens, BLANK)
        return blank if self.mask is None else blank & self.mask
