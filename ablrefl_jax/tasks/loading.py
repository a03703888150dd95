"""Open the weights in the package, or a run folder."""

import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Network, Params
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.reflection.pipeline import with_architecture
from ablrefl_jax.reflection.records import probe_own_network, saved_problem
from ablrefl_jax.reflection.solver import ReflectiveSolver, make_solver
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.tasks.defaults import TASKS, make_config, tasks_taking
from ablrefl_jax.tasks.sudoku_puzzles import are_sudoku_rules
from ablrefl_jax.tasks.task import load_task
from ablrefl_jax.training.archives import SHIPPED, load_weights
from ablrefl_jax.training.config import OWN, TrainConfig
from ablrefl_jax.training.probing import same_figures

if TYPE_CHECKING:
    from ablrefl_jax.training.runs import Run

_log = logging.getLogger(__name__)


def load(
    source: str | Path, network: Any = None, rules: Rules | KnowledgeBase | None = None
) -> Any:
    """The weights that ship for a task, given its name; or the newest of a run folder.

    The result is what `fit` returns, and for a task it solves as `ablrefl solve` does. A run of
    `fit_from_results` or `fit_marginals` gives what those return.

    No code is saved with a run, so give any `network` of your own again, and any knowledge base of
    your own as `rules`. Without them, the result has the parameters but cannot solve.
    """
    run = None if source in TASKS else _open(source)
    if run is None or run.config.task in TASKS:
        if network is not None or rules is not None:
            raise InputError(f"{source} has its own network and rules; give neither")
        return load_for_task(str(source)) if run is None else _of_task(run)
    from ablrefl_jax.ablsim import fitting as ablsim
    from ablrefl_jax.sampling import fitting as sampling

    if run.data.get("source") == ablsim.SOURCE:
        return ablsim.load_perception(run, network)
    if run.data.get("source") == sampling.SOURCE:
        return sampling.load_field(run, network, rules)
    return _of_fit(run, network, rules)


def load_for_task(task: str | None, folder: str | Path | None = None) -> ReflectiveSolver:
    """For the commands: a run of `task`, or of any task if that is None; or else the package's."""
    if folder is None:
        if Path(str(task), "run.json").exists():
            _log.warning(f"Using the weights in the package; for the run here, write ./{task}")
        config, params = load_weights(SHIPPED / f"{task}.npz")
        return solver_for_task(config, params, quick_rounds=TASKS[config.task].quick_rounds)
    solver = _of_task(_open(folder))
    if task not in (None, solver.config.task):
        raise InputError(f"{folder} was trained for {solver.config.task}, not {task}")
    return solver


def task_config(run: "Run") -> TrainConfig | None:
    """The run's settings as a task's. A `fit` of the library's network on Sudoku has such, too."""
    if run.config.task != OWN:
        return run.config
    config, (rules, example) = _built_by(run), saved_problem(run.problem())
    if config.body == OWN or rules is None or example is None or example.features is not None:
        return None
    return dataclasses.replace(config, task="sudoku") if are_sudoku_rules(rules) else None


def _open(folder: str | Path) -> "Run":
    from ablrefl_jax.training.runs import Run  # Orbax is slow to import

    run = Run(folder)
    if 0 < (step := run.latest_step() or 0) < run.config.steps:
        _log.warning(f"{folder} is unfinished: using step {step:,} of {run.config.steps:,}.")
    return run


def _of_task(run: "Run") -> ReflectiveSolver:
    if (config := task_config(run)) is None:
        raise InputError(
            f"{run.path} is of your own rules or network: open it in Python, by ablrefl_jax.load"
        )
    # Before the checkpoint is read, which would blame damage for a task or body that is unknown.
    unloaded = solver_for_task(config, None, trained_on=run.data)
    return dataclasses.replace(unloaded, params=run.params())


def solver_for_task(config: TrainConfig, params: Params, **more: Any) -> ReflectiveSolver:
    """As `load` would give it. Its `network` and `knowledge` need no parameters."""
    task = load_task(config.task)
    make_config(config.task, config.body)  # refuses a body that this release lacks

    def pipeline(config: TrainConfig, params: Params, options: SolveOptions, instances: Any) -> Any:
        for name, value in dataclasses.asdict(options).items():
            if value != getattr(SolveOptions, name) and config.task not in tasks_taking(name):
                raise InputError(f"{name} does not apply to {config.task}")
        if options.solver not in (None, *(solvers := TASKS[config.task].solvers)):
            raise InputError(f"{config.task} is solved by {' or '.join(solvers)}")
        return task.pipeline(config, params, options, instances)

    return ReflectiveSolver(config, params, pipeline, SolveOptions(), **more)


def _built_by(run: "Run") -> TrainConfig:
    architecture = run.data.get("network")
    return with_architecture(run.config, architecture) if architecture else run.config


def _of_fit(run: "Run", network: Network | None, rules: Any) -> ReflectiveSolver:
    (saved, example), like = saved_problem(run.problem()), None
    rules, config = rules or saved, run.config if network else _built_by(run)
    if network is not None and example is not None:
        like = jax.eval_shape(network.init, jax.random.key(0), example)
        probed = run.data.get("probes", {}).get("network")
        if probed and not same_figures(probed, probe_own_network(network, example)):
            _log.warning(f"{run.path} was trained with a network that computes something else.")
    solver = make_solver(rules, network, run.params(like), config)
    lacks_network = network is None and (config.body == OWN or isinstance(rules, KnowledgeBase))
    lacking = ["network="] * lacks_network + ["rules="] * (rules is None)

    def refuse(*_: Any) -> Any:
        raise InputError(f"{run.path} cannot solve as it is: give load {' and '.join(lacking)}")

    return dataclasses.replace(solver, make_pipeline=refuse) if lacking else solver
