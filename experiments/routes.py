"""Learn delivery routes from a generated driver's tours, and sample only valid ones.

A route visits each stop once. Some parcels are picked up at one stop for another, and some stops
must be in the first half. Variables are the places in the route, and values the stops.
"""

import argparse
import time
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from harness import percent, print_table
from jaxtyping import Array, Float, Int
from scipy.special import softmax

import ablrefl_jax as ar

Routes = Int[np.ndarray, "routes stops"]


class Round(NamedTuple):
    distances: Float[np.ndarray, "stops+1 stops"]  # the last row is from the depot
    parcels: list[tuple[int, int]]
    urgent: list[int]

    @property
    def stops(self) -> int:
        return self.distances.shape[1]

    def rules(self) -> ar.Rules:
        places = range(self.stops)
        order = [
            ar.clause(f"{a} before {b}", [(earlier, a) for earlier in range(place)], [(place, b)])
            for a, b in self.parcels
            for place in places
        ]
        late = {x: set(places) - set(self.urgent) for x in places[self.stops // 2 :]}
        return ar.make_rules(
            self.stops, self.stops, [ar.all_different("once", places), *order], late
        )

    def valid(self, routes: Routes) -> np.ndarray:
        """Without the library's rules."""
        place_of = np.argsort(routes)
        checks = [(np.sort(routes) == np.arange(self.stops)).all(-1)]
        checks += [place_of[:, a] < place_of[:, b] for a, b in self.parcels]
        return np.all(checks + [place_of[:, x] < self.stops // 2 for x in self.urgent], 0)

    def length(self, routes: Routes) -> np.ndarray:
        return self.distances[np.insert(routes[:, :-1], 0, -1, 1), routes].sum(-1)


def make_round(stops: int) -> Round:
    points = np.random.default_rng(stops).random((stops + 1, 2))
    parcels = [(2 * i, 2 * i + 1) for i in range(stops // 4)]
    distances = np.linalg.norm(points[:, None] - points[:-1], axis=-1)
    return Round(distances, parcels, list(range(stops - stops // 5, stops)))


def drive(problem: Round, count: int) -> Routes:
    """The driver prefers near stops, and makes the urgent ones once time is short."""
    generator, routes = np.random.default_rng(0), np.zeros((count, problem.stops), int)
    for route in routes:
        left, here = set(range(problem.stops)), -1
        for place in range(problem.stops):
            urgent = left & set(problem.urgent)
            ready = left - {b for a, b in problem.parcels if a in left}
            choices = sorted(
                urgent if urgent and len(urgent) >= problem.stops // 2 - place else ready
            )
            here = route[place] = generator.choice(
                choices, p=softmax(-10 * problem.distances[here, choices])
            )
            left.remove(here)
    return routes


class NextStop(nn.Module):
    @nn.compact
    def __call__(self, route: Int[Array, "stops"], place: Int[Array, ""]) -> Float[Array, "stops"]:
        visited = jax.nn.one_hot(jnp.where(jnp.arange(len(route)) < place, route, -1), len(route))
        x = jnp.concatenate([visited.sum(0), visited[place - 1], jax.nn.one_hot(place, len(route))])
        return nn.Dense(len(route))(nn.relu(nn.Dense(128)(x)))


def train_next_stop(examples: Routes) -> partial:
    config = ar.TrainConfig(steps=1000, batch_size=64, learning_rate=0.01)
    model, places = NextStop(), jnp.arange(examples.shape[1])

    def loss(params: dict, routes: Array, _: Array) -> tuple[Array, dict]:
        each_place = jax.vmap(partial(model.apply, params), (None, 0))
        logits = jax.vmap(each_place, (0, None))(routes, places)
        return optax.softmax_cross_entropy_with_integer_labels(logits, routes).mean(), {}

    def batch_at(number: int) -> Routes:
        return np.random.default_rng(number).choice(examples, config.batch_size)

    learner = ar.Learner(
        lambda key: model.init(key, places, 0), partial(ar.make_step, loss), batch_at
    )
    return partial(model.apply, ar.train(learner, config).params)


def samplers(problem: Round, examples: Routes, count: int) -> dict:
    rules, key = problem.rules(), jax.random.key(1)
    keys, even = jax.random.split(key, count), np.zeros(rules.domains.shape)
    if problem.stops <= 6:
        logits = ar.fit_marginals(rules, examples).logits()
        return {
            "Learned field, under the rules": lambda: ar.sample(rules, count, logits).samples,
            "The same logits, without the rules": lambda: jax.random.categorical(
                key, logits, shape=(count, len(logits))
            ),
            "Untrained, under the rules": lambda: ar.sample(rules, count).samples,
        }
    knowledge, next_logits = ar.make_knowledge_base(rules), train_next_stop(examples)

    def masked(logits: partial, keys: Array) -> Array:
        one = partial(ar.decode, knowledge, ar.make_instance(rules), logits)
        return jax.jit(jax.vmap(one))(keys).samples

    def unmasked(key: Array) -> Array:
        def choose(place: Array, route: Array) -> Array:
            stop = jax.random.categorical(jax.random.fold_in(key, place), next_logits(route, place))
            return route.at[place].set(stop)

        return jax.lax.fori_loop(0, problem.stops, choose, jnp.zeros(problem.stops, int))

    return {
        "Next-stop model, masked": lambda: masked(next_logits, keys),
        "The same, without the mask": lambda: jax.jit(jax.vmap(unmasked))(keys),
        "Untrained, masked": lambda: masked(lambda *_: even[0], keys[: count // 10]),
        "NELSON, 1,000 rounds": lambda: ar.nelson(rules, even, key, 32).samples,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", type=int, default=500)
    count, rows = parser.parse_args().routes, []
    for problem in map(make_round, (5, 20)):
        examples = drive(problem, 2_000)
        methods = {"The driver's tours": partial(np.asarray, examples)} | samplers(
            problem, examples, count
        )
        for name, draw in methods.items():
            started, routes = time.perf_counter(), np.asarray(draw())
            seconds, valid = time.perf_counter() - started, problem.valid(routes)
            length = f"{problem.length(routes[valid]).mean():.2f}" if valid.any() else "–"
            rows.append(
                [
                    problem.stops,
                    name,
                    len(routes),
                    percent(valid.mean(), 1),
                    length,
                    f"{seconds:.0f}",
                ]
            )
    print_table("Routes", ["Stops", "Method", "Routes", "Valid", "Mean length", "Seconds"], rows)


if __name__ == "__main__":
    main()
