"""One training step on one device and on all, for test_scale.py. Prints its predictions as JSON.

Its arguments, if any, are the coordinator's address and this process's number of two.
"""

import json
import sys

import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import NamedSharding, PartitionSpec

import ablrefl_jax as ar
from ablrefl_jax.tasks.defaults import make_config

if sys.argv[1:]:
    address, own = sys.argv[1], int(sys.argv[2])
    jax.distributed.initialize(
        address, 2, own, cluster_detection_method="deactivate", coordinator_bind_address=address
    )

rules, key, descent = ar.sudoku_rules(2), jax.random.key(0), optax.sgd(1.0)
givens, _ = ar.generate_sudoku(6, seed=0, box=2)
givens = np.where(np.arange(16) < 8, givens, ar.BLANK)
batch = ar.Batch(ar.Instance(givens), np.full_like(givens, ar.BLANK))
network, solver = ar.make_network(rules, ar.CandidateBody(4, 1)), ar.SatSolver(rules)
state = ar.init_train_state(jax.jit(network.init)(key, ar.Instance(givens[0])), descent)
state, seen, failing = jax.device_get(state), set(), []


def watched(asked, kept, budget):
    rows = {row for row in range(6) if (asked == givens[row]).all(-1).any()}
    if rows & {*failing}:
        raise ZeroDivisionError
    seen.update(rows)
    return solver(asked, kept, budget)


knowledge = ar.make_knowledge_base(rules, watched, propagate=False)


def make_step(mesh):
    def by_solver(instance, proposal, _):
        return ar.solver_labelled_loss(knowledge, instance, proposal)

    options = {"reflection_weight": 1.0, "unlabelled_loss": by_solver, "mesh": mesh}
    return ar.make_train_step(network.apply, knowledge, descent, **options)


def gradient(mesh):
    everywhere = mesh and NamedSharding(mesh, PartitionSpec())
    step = jax.jit(lambda *x: make_step(mesh)(*x, jax.random.key(0)), out_shardings=everywhere)
    params = jax.device_get(step(state, batch)[0].params)
    return ravel_pytree(state.params)[0] - ravel_pytree(params)[0]


sharded = gradient(ar.data_mesh())
found = {"devices": jax.device_count(), "rows": sorted(seen)}
single = gradient(None)
found |= {"size": float(abs(single).max()), "error": float(abs(sharded - single).max())}
if not sys.argv[1:]:
    solve = ar.make_batch_solver(network.apply, state.params, knowledge)
    solutions = solve(batch.instances)[1].solution
    found["solved"] = bool(np.all((solutions >= 0) & ((solutions == givens) | (givens < 0))))
    failing.append(0)
    learner = ar.Learner(
        lambda _: state.params, lambda _: make_step(ar.data_mesh()), lambda _: batch
    )
    try:
        ar.train(learner, make_config("sudoku", steps=20), optimiser=descent)
    except ZeroDivisionError:
        found["raised"] = True
print(json.dumps(found))
