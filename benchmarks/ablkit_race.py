"""Seconds of training until 97.5% of MNIST's test sums are right: here, and in ABLkit.

ABLkit (`pip install ablkit`) has the network and settings of its own MNIST example. Both clocks
start with the data in memory, and stop while the test set is measured. Ours includes compiling.
"""

import argparse
import logging
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import ablrefl_jax as ar
from ablrefl_jax.tasks import Source, make_config, solver_for_task
from ablrefl_jax.tasks.arithmetic import Examples, compose, teach

GOAL = 0.975


class Race:
    """A clock that stops at each check of the test sums."""

    def __init__(self, test: Examples) -> None:
        self.test, self._right, self._laps = test, 0.0, []
        self._started = time.perf_counter()

    def is_won(self, read_digits: Callable[[], np.ndarray]) -> bool:
        self._laps.append(time.perf_counter() - self._started)
        self._right = float(np.mean(read_digits().sum(-1) == np.array(self.test.results)))
        self._started = time.perf_counter()
        return self._right >= GOAL

    def __str__(self) -> str:
        outcome = "reached" if self._right >= GOAL else "ended below the goal, at"
        times = f"{sum(self._laps):.1f} s (first check after {self._laps[0]:.1f} s)"
        return f"{outcome} {self._right:.2%} after {times}"


def ours(train: Examples, seed: int, race: Race) -> None:
    config = make_config("addition", seed=seed, steps=240)  # one pass over the pairs

    def read_digits(params: dict) -> np.ndarray:
        pairs = race.test.batch(slice(None)).instances
        return solver_for_task(config, params).propose(pairs).intuition

    ar.train(
        teach(config, train),
        config,
        should_stop=lambda state: race.is_won(lambda: read_digits(state.params)),
    )


def theirs(train: Examples, seed: int, race: Race) -> None:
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

    @torch.no_grad()
    def read_digits() -> np.ndarray:
        return network(tensor(race.test.inputs)).argmax(-1).numpy()[race.test.images]

    for segment in range(200):  # two passes, in segments of a hundredth
        start = segment % 100 * 300
        bridge._train_one_segment(data[start : start + 300], None, False)
        if segment % 10 == 9 and race.is_won(read_digits):
            return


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
                contender(train, seed, race := Race(test))
                print(f"seed {seed}, {name}: {race}", flush=True)


CONTENDERS = {"ablrefl_jax": ours, "ABLkit": theirs}

if __name__ == "__main__":
    main()
