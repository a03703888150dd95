"""Learn arithmetic from results by similarity, confidence and likelihood, and plot how it goes.

Each finished run is kept in `--out`, so the command resumes; empty it after changing the code.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from harness import percent, print_table

import ablrefl_jax as ar
from ablrefl_jax.ablsim import targets_by, unused_examples
from ablrefl_jax.arrays import in_chunks
from ablrefl_jax.formats import write_whole
from ablrefl_jax.tasks import Source, load_task, make_config, solver_for_task
from ablrefl_jax.tasks.arithmetic import Examples, abducer_for, classifier_for, compose, teach
from ablrefl_jax.training import METHODS

PAIRS, FORMULAS, CIFAR = "addition/{}_data.txt.gz", "hwf/expr_{}.json.gz", "cifar10-train.bin.gz"
# The task, the body, the images, and the examples to compose.
SETTINGS = {
    "addition": ("addition", "cnn", "mnist", PAIRS),
    "formula": ("formula", "cnn", "bhmsds-symbols.tar.gz", FORMULAS),
    "equation": ("equation", "cnn", "mnist", None),
    "cifar-addition": ("addition", "dinov2", CIFAR, None),
    "cifar-formula": ("formula", "dinov2", CIFAR, FORMULAS),
    "cifar-equation": ("equation", "dinov2", CIFAR, None),
}


def source_of(folder: Path, setting: str, part: str) -> Source:
    images, written = SETTINGS[setting][2:]
    return Source(str(folder / images), written and str(folder / written.format(part)))


def make_classifier(config: ar.TrainConfig) -> Callable[[Any, np.ndarray], tuple[Any, Any]]:
    """`(params, inputs)` to the log-probabilities and features of any number of inputs."""

    @jax.jit
    def classify(params: Any, inputs: np.ndarray) -> tuple[Any, Any]:
        logits, features = classifier_for(config).apply({"params": params}, inputs)
        return jax.nn.log_softmax(logits), features

    return lambda params, inputs: in_chunks(partial(classify, params), inputs, 128)


def run(config: ar.TrainConfig, train: Examples, held_out: Source) -> dict[str, Any]:
    """Train as `ablrefl train` does. The clock stops while the curves are measured."""
    classify, abducer = make_classifier(config), abducer_for(config.task, train)
    test, curve, pauses = compose(config, held_out, test=True), [], []
    targets = jax.jit(targets_by(config.method, config.beam, config.theta))
    shown = test.symbols != ar.BLANK
    images, symbols = test.inputs[test.images[shown][-600:]], test.symbols[shown][-600:]
    rows = np.linspace(0, len(train.results) - 1, config.batch_size).astype(int)
    probe, truth = train.inputs[train.images[rows].ravel()], train.symbols[rows]

    def measure(step: int, params: Any) -> list[float]:
        log_probabilities, features = (x.reshape(*truth.shape, -1) for x in classify(params, probe))
        listed = abducer([train.results[x] for x in rows], train.lengths[rows], log_probabilities)
        wanted = np.asarray(targets(features, log_probabilities, listed.symbols))
        abduced = (np.where(wanted.any(-1), wanted.argmax(-1), ar.BLANK) == truth).all(-1)
        return [step, np.mean(classify(params, images)[0].argmax(-1) == symbols), abduced.mean()]

    def add_point(state: Any) -> bool:
        step, paused = int(state.step), time.perf_counter()
        if step % (20 if step < 200 else 100) == 0:
            curve.append(measure(step, jax.device_get(state.params)))
        pauses.append(time.perf_counter() - paused)
        return False

    started, learner = time.perf_counter(), teach(config, train)
    params, _, history = ar.train(learner, config, should_stop=add_point)
    seconds = time.perf_counter() - started - sum(pauses)
    first, solver = (
        jax.jit(learner.init)(jax.random.key(config.seed)),
        solver_for_task(config, params),
    )
    evaluation = load_task(config.task).evaluation(solver, held_out, None, lambda _: None)
    report = evaluation.figures(())["methods"]
    # Frozen features do not change, so there the classifier's output shows what was learned.
    view = int(config.body != "dinov2")
    return {
        "seconds": seconds,
        "drawn": config.steps * config.batch_size,
        "unused": unused_examples(history),
        "figures": report["network"],
        "as_solve": report["default"]["results"],
        "curve": [measure(0, first), *curve],
        "symbols": symbols.tolist(),
        "before": classify(first, images)[1].astype(float).round(3).tolist(),
        "after": classify(params, images)[view].astype(float).round(3).tolist(),
    }


def table_row(setting: str, method: str, runs: list[dict[str, Any]]) -> list[str]:
    def each(name: str) -> str:
        return " / ".join(f"{100 * run['figures'][name]:.2f}" for run in runs)

    unused = np.mean(
        [(x["unused"]["no_candidate"] + x["unused"]["past_budget"]) / x["drawn"] for x in runs]
    )
    abduced, seconds = np.mean([[x["curve"][-1][2], x["seconds"]] for x in runs], 0)
    shares = percent(abduced, 0), percent(unused, 1)
    return [
        setting,
        method,
        each("symbols"),
        each("digits"),
        each("results"),
        *shares,
        f"{seconds:.0f}",
    ]


def plot(found: dict[str, dict[str, list[dict[str, Any]]]], path: Path) -> None:
    import matplotlib.pyplot as plt
    from sklearn.manifold import TSNE

    figure, grid = plt.subplots(
        len(found), 4, figsize=(13, 2.5 * len(found)), squeeze=False, layout="constrained"
    )
    for (setting, methods), axes in zip(found.items(), grid, strict=True):
        for method, runs in methods.items():
            for seed, run in enumerate(runs):
                steps, *shares = np.array(run["curve"]).T
                for axis, share in zip(axes[:2], shares, strict=True):
                    style = {
                        "color": f"C{METHODS.index(method)}",
                        "label": None if seed else method,
                    }
                    axis.plot(steps, 100 * share, linewidth=1, **style)
        for axis, title in zip(
            axes[:2], ("test symbols right", "examples abduced right"), strict=True
        ):
            axis.set(title=f"{setting}: {title}", xlabel="step", ylabel="%", ylim=(-2, 102))
        method, (run, *_) = next(iter(methods.items()))
        after = f"{'logits' if 'cifar' in setting else 'features'} after {method}"
        for axis, when, title in zip(
            axes[2:], ("before", "after"), ("features before", after), strict=True
        ):
            points = TSNE(max_iter=400, random_state=0).fit_transform(np.array(run[when]))
            axis.scatter(*points.T, c=run["symbols"], s=5, cmap="tab20", vmin=0, vmax=19)
            axis.set(title=f"{title} (t-SNE)", xticks=[], yticks=[])
    grid[0, 0].legend()
    figure.savefig(path, dpi=75)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="the folder of image sets")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/ablsim"))
    parser.add_argument("--smoke", action="store_true", help="two small steps, and no plot")
    options = parser.parse_args()
    ar.use_all_cores()
    options.out.mkdir(parents=True, exist_ok=True)
    found: dict[str, dict[str, list[dict[str, Any]]]] = {}
    changes = {"steps": 2, "batch_size": 4, "beam": 2} if options.smoke else {}
    for setting in options.settings:
        training, held_out = (source_of(options.images, setting, x) for x in ("train", "test"))
        for seed in range(options.seeds):
            train = None
            for method in options.methods:
                config = make_config(*SETTINGS[setting][:2], seed=seed, method=method, **changes)
                path = options.out / f"{setting}-{method}-{seed}{'-smoke' * options.smoke}.json"
                if not path.exists():
                    train = train or compose(config, training, test=False)
                    write_whole(path, json.dumps(run(config, train, held_out)))
                runs = found.setdefault(setting, {}).setdefault(method, [])
                runs.append(json.loads(path.read_text()))
    print_table(
        "Held-out images, in per cent, for each seed",
        ["Setting", "Method", "Symbols", "Digits", "Results", "Abduced", "Unused", "Seconds"],
        (table_row(x, method, runs) for x in found for method, runs in found[x].items()),
    )
    for method, runs in found.get("formula", {}).items():
        shares = " / ".join(percent(run["as_solve"]) for run in runs)
        print(f"\nFormulas' results by {method}, read as `solve` does: {shares}")
    if not options.smoke:
        plot(found, options.out / "ablsim.png")


if __name__ == "__main__":
    main()
