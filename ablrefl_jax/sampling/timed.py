"""Run the samplers' loops in slices, since nothing can interrupt a compiled call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from ablrefl_jax.constants import Status
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling.layouts import Layout, Logits, make_layout
from ablrefl_jax.sampling.passes import (
    Progress,
    init_resampling,
    init_sweeps,
    resample,
    sweep,
)
from ablrefl_jax.sampling.resampling import SWEEPS, checked
from ablrefl_jax.solvers.budget import Budget

_SHORT_SLICE = 0.05  # seconds

Solutions = Int[np.ndarray, "samples variables"]


def compile_resampling(
    rules: Rules, logits: Logits, count: int, exact: bool
) -> Callable[[PRNGKeyArray, int, Budget], Solutions]:
    """`(key, max_rounds, budget)` to those of `count` samples that finish."""
    return _compile(rules, logits, count, init_resampling, partial(resample, exact=exact))


def compile_sweeps(
    rules: Rules, logits: Logits, count: int
) -> Callable[[PRNGKeyArray, Solutions, Budget], Solutions]:
    """`(key, starts, budget)` to the ends of up to `count` chains. No chain depends on another."""

    def begin(layout: Layout, starts: Any) -> Progress:
        return init_sweeps(layout.pack(starts))

    shape = count, rules.num_variables
    run = _compile(rules, logits, count, begin, partial(sweep, rules), np.zeros(shape, np.int32))

    def walk(key: PRNGKeyArray, starts: Solutions, budget: Budget) -> Solutions:
        return run(key, SWEEPS, budget, np.resize(starts, shape).astype(np.int32))[: len(starts)]

    return walk


def _compile(
    rules: Rules,
    logits: Logits,
    count: int,
    begin: Callable[..., Progress],
    advance: Callable[[Layout, PRNGKeyArray, int, Progress], Progress],
    *examples: np.ndarray,
) -> Callable[..., Solutions]:
    def compiled(function: Callable[..., Any], *arguments: Any) -> Any:
        def in_layout(logits: Logits, *rest: Any) -> Any:
            return function(make_layout(rules, logits, count), *rest)

        return partial(jax.jit(in_layout).lower(on_device, *arguments).compile(), on_device)

    on_device = jax.device_put(logits)
    first = compiled(begin, *examples)
    example = first(*examples)
    go_on, last = compiled(advance, jax.random.key(0), 0, example), compiled(checked, example.state)

    def run(key: PRNGKeyArray, most: int, budget: Budget, *inputs: np.ndarray) -> Solutions:
        now, passes = first(*inputs), 2
        while True:
            budget.check()
            started = budget.elapsed
            now = go_on(key, most, now._replace(passes=np.int32(passes)))
            if int(now.passes) > 0:
                samples, status = jax.device_get(last(now.state))
                return samples[status == Status.SOLVED]
            passes *= 4 if budget.elapsed - started < _SHORT_SLICE else 1

    return run
