"""NELSON's experiments: validity, exactness, gradients, a planted preference, and real formulas."""

import argparse
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jax
import networkx as nx
import numpy as np
from formulas import as_rules, random_sat, satisfied, sink_free, solutions_of, weights_of
from harness import percent, print_table
from scipy.special import expit
from scipy.stats import chi2

import ablrefl_jax as ar
from ablrefl_jax.sampling import corrected_nelson, is_extremal

SAMPLERS = {"NELSON": ar.nelson, "corrected": corrected_nelson, "PRS": ar.partial_rejection}
Rows = Iterator[list[object]]


def random_logits(variables: int, seed: int) -> np.ndarray:
    return np.column_stack(
        [np.zeros(variables), np.random.default_rng(seed).normal(size=variables)]
    )


def validity() -> Rows:
    formulas = {f"5-SAT, {n}": (n, random_sat(n, 0)) for n in (10, 20, 30, 40, 50, 500, 1000)}
    formulas["Sink-free, 1,500 edges"] = 1500, sink_free(nx.random_regular_graph(3, 1000, 0))
    for name, (variables, clauses) in formulas.items():
        rules, row = as_rules(variables, clauses), []
        for sampler in SAMPLERS.values():
            draw = jax.jit(partial(sampler, rules, count=1024, max_rounds=2000))
            samples, status = jax.device_get(draw(np.zeros((variables, 2)), jax.random.key(0)))
            returned = samples[status == ar.Status.SOLVED]
            valid = satisfied(clauses, returned).mean() if len(returned) else None
            row.append(f"{percent(len(returned) / 1024, 0)} / {percent(valid, 0)}")
        yield [name, is_extremal(rules), *row]


def exactness(count: int = 1_000_000) -> Rows:
    formulas = {
        "3-SAT, 12 variables, 24 clauses": (12, random_sat(12, 0, 24, 3)),
        "5-SAT, 10 variables, 10 clauses": (10, random_sat(10, 0)),
        "5-SAT, 14 variables, 14 clauses": (14, random_sat(14, 0)),
        "Sink-free, Petersen graph": (15, sink_free(nx.petersen_graph())),
    }
    for name, (variables, clauses) in formulas.items():
        rules, logits = as_rules(variables, clauses), random_logits(variables, 1) / 2
        solutions, default = solutions_of(variables, clauses), ar.sample(rules, count, logits)
        draws = (
            jax.jit(partial(x, rules, count=count))(logits, jax.random.key(0))
            for x in SAMPLERS.values()
        )
        found = [
            default.samples,
            *(x.samples[x.status == ar.Status.SOLVED] for x in map(jax.device_get, draws)),
        ]
        yield [name, default.method, *(_p_value(x, solutions, logits) for x in found)]


def _p_value(samples: np.ndarray, solutions: np.ndarray, logits: np.ndarray) -> str:
    """Solutions that expect under five samples are pooled."""
    digits = 2 ** np.arange(solutions.shape[1])
    counts = np.bincount(samples @ digits, minlength=2 * digits[-1])[solutions @ digits]
    expected = len(samples) * weights_of(solutions, logits)
    bins = np.unique(np.where(expected < 5, -1, np.arange(len(counts))), return_inverse=True)[1]
    counts, expected = np.bincount(bins, counts), np.bincount(bins, expected)
    return f"{chi2.sf(np.sum((counts - expected) ** 2 / expected), len(counts) - 1):.2g}"


def gradients(sizes: range = range(10, 20, 2), seeds: int = 20, count: int = 4_000) -> Rows:
    """The gradient of log Z is the marginals. The exact sampler's error is a mean of 50."""
    draws = [jax.jit(partial(SAMPLERS[name], count=count)) for name in ("NELSON", "corrected")]
    for variables in sizes:
        errors = []
        for seed in range(seeds):
            clauses, logits = random_sat(variables, seed), random_logits(variables, seed)
            solutions, rules = solutions_of(variables, clauses), as_rules(variables, clauses)
            shares, key = weights_of(solutions, logits), jax.random.key(seed)
            exact = np.random.default_rng(seed).choice(solutions, (50, count), p=shares).mean(1)
            means = [exact, *(np.mean(draw(rules, logits, key).samples, 0) for draw in draws)]
            errors.append([np.abs(mean - shares @ solutions).sum(-1).mean() for mean in means])
        exact, plain, corrected = np.mean(errors, 0)
        yield [
            variables,
            *(f"{x:.3f}" for x in (exact, plain, corrected)),
            f"{corrected / exact:.2f}×",
        ]


def planted(variables: int = 100) -> Rows:
    rules, logits = as_rules(variables, random_sat(variables, 0)), random_logits(variables, 2)
    examples = ar.sample(rules, 10_000, logits)

    def error(learned: np.ndarray) -> str:
        return f"{np.abs(learned - expit(logits[:, 1])).mean():.4f}"

    yield [
        f"None: the examples' frequencies (drawn by {examples.method})",
        error(examples.samples.mean(0)),
    ]
    for name, sampler in {"default": None, **SAMPLERS}.items():
        field = ar.fit_marginals(rules, examples.samples, sampler=sampler)
        yield [name, error(np.asarray(jax.nn.softmax(field.logits()))[:, 1])]


def files(folder: Path, count: int = 1_000) -> Rows:
    """Each sample is put to another solver, with the clauses as this script parses them."""
    from pysat.solvers import Glucose4

    for path in sorted(folder.glob("*/*.cnf")):
        lines = path.read_text().split("\n%")[0].splitlines()
        numbers = np.array(" ".join(x for x in lines if x.strip()[:1] not in "cpw").split(), int)
        clauses = [
            x[:-1].tolist() for x in np.split(numbers, np.flatnonzero(numbers == 0) + 1)[:-1]
        ]
        (rules, logits, over), row = ar.read_cnf(path), []
        for approximate in (False, True):
            started = time.perf_counter()
            found = ar.sample(rules, count, logits, over, approximate=approximate)
            seconds = time.perf_counter() - started
            with Glucose4(bootstrap_with=clauses) as solver:
                literals = np.where(found.samples, over + 1, -over - 1).tolist()
                valid = sum(solver.solve(x) for x in literals)
            row += [found.method or found.status.name.lower(), valid, f"{seconds:.1f}"]
        yield [path.stem, *row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cnf", type=Path, help="the folder of formulas")
    parts = {
        "validity": (validity, ["Formula: finished / valid", "Extremal", *SAMPLERS]),
        "exactness": (exactness, ["Formula: p of χ²", "Default method", "Default", *SAMPLERS]),
        "gradients": (gradients, ["Variables", "Exact", "NELSON", "Corrected", "Ratio"]),
        "planted": (planted, ["Sampler", "Mean error of the marginals"]),
        "files": (
            lambda: files(options.cnf),
            ["File", "Default", "Valid", "Seconds", "Approximate", "Valid", "Seconds"],
        ),
    }
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--smoke", action="store_true", help="one gradient, and nothing else")
    options = parser.parse_args()
    if options.smoke:
        print_table("gradients", parts["gradients"][1], gradients(range(10, 11), seeds=1))
        return
    for part in options.parts:
        rows, header = parts[part]
        print_table(part, header, rows())


if __name__ == "__main__":
    main()
