"""Several devices, several processes, and lowering for accelerators."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import networkx as nx
import numpy as np
import optax
import pytest
from oracles import COMMAND, json_lines

import ablrefl_jax as ar
from ablrefl_jax.graphs.bodies import GatedGraphBody
from ablrefl_jax.networks.bodies import CellBody
from ablrefl_jax.training.runs import Run

pytestmark = pytest.mark.usefixtures("quick_compile")

SCRIPT = [sys.executable, Path(__file__).with_name("sharded_gradients.py")]
KEY = jax.random.key(0)


def together(*commands, devices=1, code=0):
    """Each command's standard output."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    options = {"env": environment, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(list(map(str, command)), **options) for command in commands]
    try:
        outputs = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [code] * len(commands)
    return outputs


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def on_two_processes(*arguments, code=0):
    options = ["--coordinator", free_address(), "--processes", 2, "--process"]
    return together(*([*COMMAND, *arguments, *options, own] for own in range(2)), code=code)


@pytest.mark.slow
def test_four_devices_give_the_gradient_of_one_and_pass_on_a_solvers_error():
    found = json.loads(*together(SCRIPT, devices=4))  # six rows, so two are padding
    assert found["error"] < 1e-5 < 0.01 < found["size"]
    assert (found["devices"], found["solved"], found["raised"]) == (4, True, True)


@pytest.mark.slow
def test_two_processes_give_the_gradient_of_one_and_each_solves_its_own_rows():
    address = free_address()
    outputs = together([*SCRIPT, address, 0], [*SCRIPT, address, 1])
    found = [json.loads(output.splitlines()[-1]) for output in outputs]
    assert all(each["error"] < 1e-5 < 0.01 < each["size"] for each in found)
    assert [each["rows"] for each in found] == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.slow
def test_a_run_of_two_processes_opens_on_one_device_and_solves_alike(ablrefl, tmp_path):
    boards, run = tmp_path / "boards.csv", tmp_path / "run"
    rows = zip(*ar.generate_sudoku(7, seed=0, box=2), strict=True)
    boards.write_text(
        "".join(",".join("".join(map(str, x + 1)) for x in row) + "\n" for row in rows)
    )
    tiny = ["--steps", 5, "--width", 4, "--rounds", 1, "--max-rounds", 3, "--batch-size", 4]
    train = ["train", "sudoku", "--data", boards, *tiny, "--optimiser", "adam", "--out"]
    assert on_two_processes(*train, run) == [f"{run}\n", ""]
    assert "already trained" in ablrefl(*train, run)[2]
    ablrefl(*train, tmp_path / "alone")
    pairs = (jax.tree.leaves(ar.load(x).params["body"]) for x in (run, tmp_path / "alone"))
    for shared, alone in zip(*pairs, strict=True):
        np.testing.assert_allclose(shared, alone, atol=1e-4)
    assert Run(run).metrics()[-1]["step"] == 5

    solve = ["solve", "sudoku", boards, "--run", run, "--json"]
    first, second = on_two_processes(*solve)
    assert (json_lines(first), second) == (json_lines(ablrefl(*solve)[1]), "")


def test_a_refusal_on_one_process_ends_both(tmp_path, capfd):
    (tmp_path / "thesis.tex").touch()
    on_two_processes("train", "sudoku", "--steps", 1, "--out", tmp_path, code=2)
    messages = capfd.readouterr().err
    assert "is not a run folder" in messages
    assert "Traceback" not in messages


def test_half_a_launch_is_refused():
    command = [*COMMAND, "solve", "sudoku", "-", "--processes", "2"]
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (result.returncode, "go together" in result.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["compact", "paper", "nodes", "gated"])
def test_training_and_inference_lower_for_gpu_and_tpu(name):
    if name in ("compact", "paper"):
        rules, instance = ar.sudoku_rules(), ar.Instance(np.full(81, ar.BLANK))
        network = ar.make_network(rules, CellBody() if name == "paper" else None)
        knowledge = ar.make_knowledge_base(rules, bonus="no-duplicates")
    else:
        instance = ar.pad_graph(nx.path_graph(5), dense=name == "nodes")
        network = ar.make_graph_network("clique", GatedGraphBody() if name == "gated" else None)
        knowledge = ar.make_graph_knowledge_base("clique", "no-duplicates")
    apply, optimiser = network.apply, optax.adam(0.01)
    if name == "compact":
        apply = ar.run_until_valid(network, knowledge.breaks, stages=4, attempt=2).apply
    instances = ar.stack_instances([instance] * 2)

    def everything(key):
        state = ar.init_train_state(network.init(key, instance), optimiser)
        step = ar.make_train_step(network.apply, knowledge, optimiser)
        state, _ = step(state, ar.Batch(instances, instances.givens), key)
        return jax.vmap(apply, (None, 0, None))(state.params, instances, key)

    traced = jax.jit(everything).trace(KEY)
    for platform in ("cuda", "tpu"):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "stablehlo.dot_general" in text
        assert "callback" not in text
