"""Semi-supervised learning on a table, under whole and incomplete rules.

The table is scikit-learn's digits (Alpaydin and Kaynak): 1,797 rows of 64 counts. Ten rows have a
label, one of each class. Every other has only a result: which of three groups its class is in.
"""

import argparse

import numpy as np
from harness import percent, print_table
from sklearn.datasets import load_digits

import ablrefl_jax as ar
from ablrefl_jax.training import METHODS


def whole_rules(symbols: tuple[int, ...]) -> int:
    return symbols[0] % 3


def incomplete_rules(symbols: tuple[int, ...]) -> object:
    return whole_rules(symbols) if symbols[0] < 7 else ar.UNDECIDED


def accuracies(seed: int) -> dict[tuple[str, str], float]:
    rows, classes = load_digits(return_X_y=True)
    test, train = np.split(np.random.default_rng(seed).permutation(len(rows)), [len(rows) // 4])
    anchors = np.unique(classes[train], return_index=True)[1]
    labels = np.full(len(train), ar.BLANK)
    labels[anchors] = classes[train][anchors]
    results = np.array([whole_rules((x,)) for x in classes[train]])

    def accuracy(rules: object, used: object, method: str) -> float:
        inputs, known = rows[train][used, None], labels[used]
        fitted = ar.fit_from_results(
            rules, 10, inputs, results[used], labels=known, method=method, seed=seed, steps=200
        )
        return float(np.mean(fitted.predict(rows[test]) == classes[test]))

    found = {("none", "the ten labels alone"): accuracy(whole_rules, anchors, "confidence")}
    for name, rules in {"whole": whole_rules, "incomplete": incomplete_rules}.items():
        found |= {(name, method): accuracy(rules, slice(None), method) for method in METHODS}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    runs = list(map(accuracies, range(parser.parse_args().seeds)))
    print_table(
        "Held-out rows classified right, for each seed",
        ["Rules", "Method", "Right"],
        ([*key, " / ".join(percent(run[key], 1) for run in runs)] for key in runs[0]),
    )


if __name__ == "__main__":
    main()
