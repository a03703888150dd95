"""Samples a second on random 5-SAT, each sampler in a process of its own, after a first call.

CMSGen and UniGen come from `pip install pycmsgen pyunigen`.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np

import ablrefl_jax as ar
from ablrefl_jax.sampling import corrected_nelson, gibbs

sys.path.append(str(Path(__file__).parent.parent / "experiments"))
from formulas import Clauses, as_rules, random_sat, satisfied

Draw = Callable[[], np.ndarray]
BATCH = 2048


def ours(sampler: Callable, variables: int, clauses: Clauses, spread: float = 0.0) -> Draw:
    draw = jax.jit(partial(sampler, as_rules(variables, clauses), count=BATCH))
    logits, seeds = np.random.default_rng(0).normal(0, spread, (variables, 2)), iter(range(10**9))
    return lambda: np.asarray(draw(logits, jax.random.key(next(seeds))).samples)


def chains(variables: int, clauses: Clauses) -> Draw:
    """Ten sweeps from one solution, found beforehand."""
    starts = np.tile(ours(ar.nelson, variables, clauses)()[0], (BATCH, 1))
    draw, seeds = jax.jit(partial(gibbs, as_rules(variables, clauses))), iter(range(10**9))
    even = np.zeros((variables, 2))
    return lambda: np.asarray(draw(even, jax.random.key(next(seeds)), starts).samples)


def torch_twin(variables: int, clauses: Clauses) -> Draw:
    from twins.sampling import make_nelson

    return make_nelson(variables, clauses, BATCH)


def cmsgen(variables: int, clauses: Clauses) -> Draw:
    import pycmsgen

    solver = pycmsgen.Solver(seed=0)
    solver.add_clauses(clauses)
    solver.add_clause([variables, -variables])
    # Its answers are left as they come, and turned into an array after the clock stops.
    return lambda: [solver.solve() and solver.get_model() for _ in range(200)]


def unigen(variables: int, clauses: Clauses) -> Draw:
    import pyunigen

    def draw() -> np.ndarray:
        sampler = pyunigen.Sampler()
        for clause in clauses:
            sampler.add_clause(clause)
        return sampler.sample(num=100, sampling_set=list(range(1, variables + 1)))[2]

    return draw


SAMPLERS: dict[str, Callable[[int, Clauses], Draw]] = {
    "CMSGen": cmsgen,
    "NELSON": partial(ours, ar.nelson),
    "NELSON, uneven weights": partial(ours, ar.nelson, spread=0.5),
    "NELSON in PyTorch": torch_twin,
    "Corrected NELSON": partial(ours, corrected_nelson),
    "Gibbs": chains,
    "UniGen": unigen,
}


def measure(name: str, variables: int) -> None:
    clauses = random_sat(variables, 0)
    draw, count = SAMPLERS[name](variables, clauses), 0
    draw()
    started = time.perf_counter()
    while (seconds := time.perf_counter() - started) < 2:
        last = draw()
        count += len(last)
    print(count / seconds, satisfied(clauses, np.array(last) > 0).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=1000)
    parser.add_argument("--time-limit", type=float, default=30, help="seconds for each sampler")
    parser.add_argument("--only", choices=SAMPLERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        return measure(options.only, options.variables)
    print("| Sampler | Samples a second | Against CMSGen | Valid |\n|---|---|---|---|")
    rates = []
    for name in SAMPLERS:
        command = [sys.executable, __file__, "--only", name, "--variables", str(options.variables)]
        try:
            output = subprocess.check_output(command, timeout=options.time_limit, text=True)
        except subprocess.TimeoutExpired:
            print(f"| {name} | none in {options.time_limit:.0f} s | | |")
            continue
        rate, valid = map(float, output.split()[-2:])
        rates.append(rate)
        print(f"| {name} | {rate:,.0f} | {rate / rates[0]:.1f}× | {valid:.0%} |", flush=True)


if __name__ == "__main__":
    main()
