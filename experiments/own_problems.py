"""N-Queens completion and planted 3-colouring, from their rules alone, through `fit`."""

import argparse
import itertools
import time

import numpy as np
from harness import percent, print_table

import ablrefl_jax as ar


def queens(count: int, seed: int, size: int = 16) -> tuple[ar.Rules, ar.Instance]:
    """A random solution each, of which a quarter to three quarters of the queens are shown."""
    squares = list(itertools.product(range(size), repeat=2))
    groups = [ar.all_different("columns", range(size))]
    for k, sign in itertools.product(range(-size, 2 * size), (1, -1)):
        if len(line := [(r, c) for r, c in squares if r + sign * c == k]) > 1:
            groups.append(ar.at_most(f"diagonal {sign * k}", 1, line))
    generator = np.random.default_rng(seed)

    def place(columns: list[int]) -> list[int] | None:
        row = len(columns)
        if row == size:
            return columns
        safe = [
            column
            for column in generator.permutation(size).tolist()
            if all(abs(column - c) not in (0, row - r) for r, c in enumerate(columns))
        ]
        return next(filter(None, (place([*columns, column]) for column in safe)), None)

    solutions = np.array([place([]) for _ in range(count)])
    order = generator.permuted(np.tile(np.arange(size), (count, 1)), axis=1)
    shown = order < generator.integers(size // 4, 3 * size // 4 + 1, (count, 1))
    return ar.make_rules(size, size, groups), ar.Instance(np.where(shown, solutions, ar.BLANK))


def colouring(count: int, seed: int, nodes: int = 100) -> tuple[ar.Rules, ar.Instance]:
    """Random edges between three hidden classes, at a mean degree from 3 to 8."""
    generator, each = np.random.default_rng(seed), []
    for _ in range(count):
        hidden = generator.integers(3, size=nodes)
        allowed = np.argwhere(np.triu(hidden[:, None] != hidden))
        edges = generator.choice(allowed, int(generator.uniform(3, 8) * nodes / 2), replace=False)
        groups = (ar.all_different(f"{u}-{v}", (u, v)) for u, v in edges.tolist())
        each.append(ar.make_rules(nodes, 3, groups))
    instances = ar.stack_instances([ar.make_instance(rules) for rules in each], each)
    return instances.rules, instances


PROBLEMS = {"queens": queens, "colouring": colouring}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.problems:
        rules, instances = PROBLEMS[name](2000, 0)
        started = time.perf_counter()
        solver = ar.fit(rules, instances, seed=options.seed)
        seconds = time.perf_counter() - started
        unseen = ar.Batch(PROBLEMS[name](500, 2)[1], None)
        for form, rounds in {"up to 4,096 rounds": 4096, "one attempt of 128 rounds": 128}.items():
            report = ar.evaluate(solver.with_options(max_rounds=rounds), unseen)
            print_table(
                f"{name}, trained in {seconds:.0f} s: {form}",
                ["Method", "Valid", "Flagged", "Calls", "Network + solver, s"],
                map(table_row, report["methods"].values()),
            )


def table_row(method: dict) -> list[str]:
    shares = [percent(method[name], 1) for name in ("accuracy", "flagged")]
    seconds = f"{method['network_seconds']:.1f} + {method['solver_seconds']:.1f}"
    return [method["title"], *shares, f"{method['solver_calls']:.2f}", seconds]


if __name__ == "__main__":
    main()
