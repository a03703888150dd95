"""Seconds of training until 97.5% of MNIST's test sums are right: here, and in ABLkit.

ABLkit (`pip install ablkit`) has the network and settings of its own MNIST example. Both clocks
start with the data in memory, and stop while the test set is measured. Ours includes compiling.
"""

import argparse
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

import ablrefl_jax as ar
from ablrefl_jax.tasks.arithmetic.examples import Puzzles, compose
from ablrefl_jax.tasks.arithmetic.reading import make_classifier
from ablrefl_jax.tasks.arithmetic.task import TASK, teach
from ablrefl_jax.tasks.defaults import make_config
from ablrefl_jax.tasks.task import Source, initial_state
from ablrefl_jax.training.loop import make_optimiser, train_steps

GOAL = 0.975
Predictors = Iterator[Callable[[np.ndarray], np.ndarray]]
"""Trains a little more for each that it yields."""


def ours(train: Puzzles, seed: int) -> Predictors:
    config = make_config("addition", seed=seed, steps=240)  # one pass over the pairs
    (batch_at, make_step), classify = teach(config, train), make_classifier(config)
    step, first = make_step(make_optimiser(config)), initial_state(TASK, config)
    for number, (state, _) in enumerate(train_steps(config, step, first, batch_at), 1):
        if number % 20 == 0:
            params = jax.device_get(state.params)
            yield lambda images, params=params: classify(params, images)[0].argmax(-1)


def theirs(train: Puzzles, seed: int) -> Predictors:
    import torch
    from ablkit.bridge import SimpleBridge
    from ablkit.learning import ABLModel, BasicNN
    from ablkit.reasoning import KBBase, Reasoner
    from torch import nn

    class Sums(KBBase):
        def logic_forward(self, digits: list[int]) -> int:
            return sum(digits)

    def tensor(images: np.ndarray) -> torch.Tensor:
        return torch.from_numpy((images[:, None] / np.float32(255) - 0.1307) / 0.3081)

    torch.manual_seed(seed)
    network = nn.Sequential(
        *(nn.Conv2d(1, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 16, 3), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
        nn.Linear(84, 10),
    )
    optimiser = torch.optim.RMSprop(network.parameters(), 3e-4, alpha=0.9)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-4, 200, pct_start=0.15)
    loss = nn.CrossEntropyLoss(label_smoothing=0.2)
    model = ABLModel(BasicNN(network, loss, optimiser, schedule, batch_size=32, num_epochs=1))
    bridge, images = SimpleBridge(model, Reasoner(Sums(list(range(10)))), []), tensor(train.inputs)
    pairs = [[images[a], images[b]] for a, b in train.images]
    data = bridge.data_preprocess("train", (pairs, None, train.results))
    for segment in range(200):  # two passes, in segments of a hundredth
        start = segment % 100 * 300
        bridge._train_one_segment(data[start : start + 300], None, False)
        if segment % 10 == 9:
            yield lambda x: torch.no_grad()(network)(tensor(x)).argmax(-1).numpy()


def race(predictors: Predictors, test: Puzzles) -> str:
    spent, marks, right, started = 0.0, [], 0.0, time.perf_counter()
    for predict in predictors:
        spent += time.perf_counter() - started
        marks.append(spent)
        right = np.mean(predict(test.inputs)[test.images].sum(-1) == test.results)
        if right >= GOAL:
            break
        started = time.perf_counter()
    outcome = "reached" if right >= GOAL else "ended below the goal, at"
    return f"{outcome} {right:.2%} after {spent:.1f} s (first check after {marks[0]:.1f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="the folder with mnist/ and addition/")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    ar.use_all_cores()
    folder, config = options.images.resolve(), make_config("addition")
    train, test = (
        compose(
            config, Source(f"{folder}/mnist", f"{folder}/addition/{x}_data.txt.gz"), x == "test"
        )
        for x in ("train", "test")
    )
    import ablkit.bridge  # noqa: F401  (imported before any clock runs)

    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # ABLkit writes its logs to the working folder
        for seed in range(options.seeds):
            for name, contender in CONTENDERS.items():
                jax.clear_caches()
                print(f"seed {seed}, {name}: {race(contender(train, seed), test)}", flush=True)


CONTENDERS = {"ablrefl_jax": ours, "ABLkit": theirs}

if __name__ == "__main__":
    main()
