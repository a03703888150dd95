"""The clique and independent-set tasks. The problem is the configuration's task."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax

from ablrefl_jax.answers.answer import Answers
from ablrefl_jax.arrays import take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.graphs.graph import Graph, as_graph
from ablrefl_jax.formats.graphs.reading import read_graphs
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.graphs.answer import SetAnswer
from ablrefl_jax.graphs.anytime import improve, search, with_bound, with_size
from ablrefl_jax.graphs.data import graph_sampler, in_groups, split
from ablrefl_jax.graphs.evaluation import evaluate_graphs
from ablrefl_jax.graphs.generated import generate_graphs
from ablrefl_jax.graphs.knowledge import make_graph_knowledge_base
from ablrefl_jax.graphs.labels import best_sets, digest
from ablrefl_jax.graphs.learning import graph_learner
from ablrefl_jax.graphs.network import network_for
from ablrefl_jax.graphs.padding import by_size, pad_graph
from ablrefl_jax.interrupts import finishing_first
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.options import seconds
from ablrefl_jax.progress import Progress, ignore
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.reflection.pipeline import Pipeline
from ablrefl_jax.reflection.repairs import no_repair, one_call
from ablrefl_jax.reflection.solver import ReflectiveSolver
from ablrefl_jax.reflection.solving import by_rank
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.tasks.defaults import Source
from ablrefl_jax.tasks.loading import load_for_task
from ablrefl_jax.tasks.task import TEST_SEED, Evaluation, Task
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.learner import Learner, describe

GENERATED_FOR_TRAINING, GENERATED_FOR_TESTING = 6_000, 200


def learner(config: TrainConfig, source: Source, progress: Progress) -> Learner:
    path, layout = source.data, _layout_of(source)
    if path is None:
        count = min(GENERATED_FOR_TRAINING, config.steps * config.batch_size)
        whole = graphs = generate_graphs(count, config.seed)
    else:
        whole = _read_all(path, layout, progress)
        graphs, _ = split(whole, config.seed)
    if config.labels is not None and config.labels > len(graphs):
        raise InputError(
            f"{config.labels:,} labels are more than the {len(graphs):,} graphs to train on"
        )
    labels = best_sets(config.task, graphs[: config.labels], progress)
    description = describe(
        "generated" if path is None else display_name(path),
        len(graphs),
        len(labels),
        digest(whole),
        # For `evaluate` to find it from any folder. A TU set's name is no path.
        path=str(Path(path).resolve()) if path and Path(path).exists() else None,
        layout=layout,
        held_out=len(whole) - len(graphs),
        proved=sum(label.proved for label in labels),
    )
    batch_at = graph_sampler(graphs, [x.chosen for x in labels], config.batch_size, config.seed)
    return graph_learner(config, batch_at)._replace(description=description)


def pipeline(config: TrainConfig, params: Params, options: SolveOptions, _: Any) -> Pipeline:
    problem, limit = config.task, options.time_limit
    knowledge = built_once(make_graph_knowledge_base, problem, "completable", None, limit)
    once = one_call.then(partial(with_bound, problem))
    repair = once if options.once else improve(config, params, limit)
    return Pipeline(network_for(config), knowledge, repair, by_rank(config.keep))


def solve_file(solver: ReflectiveSolver, source: Source) -> Iterator[Answers]:
    _refuse_processes()
    for answer in solve_graphs(solver, read_graphs(str(source.data), **_layout_of(source))):
        yield Answers(take(answer.found, None), lambda *_, own=answer: own)


def solve_graphs(solver: ReflectiveSolver, graphs: Iterable[Graph]) -> Iterator[SetAnswer]:
    """As `solver.solve`, but each answer comes as soon as it is found, and Ctrl-C gives one too.

    Small graphs pass through the network together. For a graph alone that is left to the search,
    which may not have the time.
    """
    options, params = solver.options, jax.device_put(solver.params)
    for group in in_groups(graphs):
        passes: dict[int, Any] = {}
        instances = list(map(pad_graph, group)) if options.once or len(group) > 1 else []
        for places, batch in by_size(instances):
            found = solver.solve(batch, repair=None if options.once else no_repair)
            passes |= {x: (instances[x], take(found, row)) for row, x in enumerate(places)}
        for place, graph in enumerate(group):
            if options.once:
                yield SetAnswer(with_size(passes[place][1], len(graph.names)), graph)
                continue
            with finishing_first() as stop:
                budget = Budget(None, options.time_limit, stop)
                found = search(solver.config, params, graph.adjacency, budget, passes.get(place))
                yield SetAnswer(found, graph)
            if stop.is_set():
                raise KeyboardInterrupt


def evaluation(
    solver: ReflectiveSolver, source: Source, most: int | None, progress: Progress
) -> Evaluation:
    _refuse_processes()
    name, graphs = held_out_graphs(solver, source)
    return Evaluation(
        name,
        lambda keeps: evaluate_graphs(solver, graphs[:most], keeps, progress),
        lambda: solve_graphs(solver.with_options(once=True), graphs[:most]),
    )


TASK = Task(learner, pipeline, solve_file, evaluation)


def maximum_clique(
    graph: Any, time_limit: float = 10.0, once: bool = False, run: str | Path | None = None
) -> SimpleNamespace:
    """As `ablrefl solve clique`, for a networkx graph or a SciPy or NumPy adjacency matrix.

    The answer names the graph's own nodes, or the matrix's rows. Directions, edge weights and
    self-loops are ignored; nodes that differ in their `weight` are refused. `run` is a trained run
    folder, in place of the package's weights.
    """
    return _solve_one("clique", graph, time_limit, once, run)


def maximum_independent_set(
    graph: Any, time_limit: float = 10.0, once: bool = False, run: str | Path | None = None
) -> SimpleNamespace:
    """As `maximum_clique`, for nodes of which no two are joined."""
    return _solve_one("independent-set", graph, time_limit, once, run)


def _solve_one(problem: str, graph: Any, limit: float, once: bool, run: Any) -> SimpleNamespace:
    solver = load_for_task(problem, run).with_options(once=bool(once), time_limit=seconds(limit))
    (answer,) = solve_graphs(solver, [as_graph(graph)])
    return SimpleNamespace(**answer.record())


def held_out_graphs(solver: ReflectiveSolver, source: Source) -> tuple[str, list[Graph]]:
    """The graphs to test a run on, and what to call them."""
    path, trained_on = source.data, solver.trained_on
    layout: Any = _layout_of(source)
    if path is None and not trained_on.get("held_out"):
        return "newly generated", generate_graphs(GENERATED_FOR_TESTING, TEST_SEED)
    name = display_name(path or trained_on["source"])
    file = path or trained_on.get("path") or name
    # The run's own file is read as it was in training.
    inherits = not layout and str(Path(file).resolve()) == trained_on.get("path")
    layout = trained_on.get("layout") if inherits else layout
    graphs = _read_all(file, layout or {})
    if digest(graphs) == trained_on.get("sha256"):
        held_out = split(graphs, solver.config.seed)[1]
        name += ", the fifth held out" if held_out else ", its own training data"
        return name, held_out or graphs
    if path is None:
        raise InputError(f"{name} has changed since training; name a set with --data")
    # What was said of the file may no longer hold, now that it has changed.
    return name, _read_all(file, {}) if inherits and layout else graphs


def _layout_of(source: Source) -> dict[str, Any]:
    """What the user says of an edge list, as arguments of `read_graphs`."""
    said = {"header": source.header, "columns": source.columns}
    layout = {name: value for name, value in said.items() if value is not None}
    if layout and source.data is None:
        raise InputError("--header, --no-header and --columns describe the file of --data")
    return layout


def _refuse_processes() -> None:
    if jax.process_count() > 1:
        raise InputError("graphs are searched one at a time: give each process its own file")


def _read_all(path: str | Path, layout: dict[str, Any], progress: Progress = ignore) -> list[Graph]:
    graphs = []
    for graph in read_graphs(path, **layout):
        graphs.append(graph)
        progress(1)
    return graphs
