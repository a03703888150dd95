"""XLA against PyTorch: inference and a training step of each network."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
import optax
import torch
from jax.sharding import NamedSharding, PartitionSpec
from timing import Row, interleaved
from torch.utils.flop_counter import FlopCounterMode
from twins.common import load_weights
from workloads import Data, in_jax, in_torch, make_data, make_params

import ablrefl_jax as ar

DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"
RATE = 1e-4
WITH_REWARD = "training with its reward"


def match_jax() -> None:
    """Give PyTorch the device and the precision of matrix products that JAX has."""
    if jax.default_backend() != "cpu" and not torch.cuda.is_available():
        raise SystemExit("PyTorch cannot use JAX's accelerator, so the comparison would be unfair")
    in_full = DEVICE == "cpu" or jax.config.jax_default_matmul_precision in ("highest", "float32")
    torch.set_float32_matmul_precision("highest" if in_full else "high")  # "high" is TF32


def measure(names: Sequence[str], batches: Sequence[int], forms: Sequence[str]) -> Iterator[Row]:
    match_jax()
    peak = matrix_rate()
    forms = [form for form in forms if form != "cuda graphs" or DEVICE == "cuda"]
    for name, mode in itertools.product(names, ("inference", "training", WITH_REWARD)):
        if mode == WITH_REWARD and "sudoku" not in name:  # a graph's reward is all CP-SAT's time
            continue
        best_so_far = np.inf
        for batch in sorted(batches):
            torch.compiler.reset()
            data = make_data(name, batch)
            params = make_params(name, data)
            ours, our_bytes, our_compiling = jax_call(name, mode, data, params)
            twins = {f"PyTorch {x}": torch_call(name, mode, data, params, x) for x in forms}
            timings = interleaved({"JAX": ours, **twins})
            # PyTorch may also cut a batch into chunks of any size that was timed.
            best_so_far = min(best_so_far, *(timings[twin].median / batch for twin in twins))
            with FlopCounterMode(display=False) as counter:
                torch_call(name, mode, data, params, "eager")()
            for rival, timing in timings.items():
                is_ours = rival == "JAX"
                yield {
                    "network": name,
                    "mode": mode,
                    "batch": batch,
                    "library": rival,
                    "ms": 1e3 * timing.median,
                    "spread %": 100 * timing.spread,
                    "compile s": our_compiling if is_ours else max(timing.first - timing.median, 0),
                    "peak MB": (our_bytes if is_ours else torch_bytes(twins[rival])) / 1e6,
                    "matmul %": 100 * counter.get_total_flops() / timing.median / peak,
                    "speed-up": best_so_far * batch / timing.median,
                }


def matrix_rate(size: int = 2048) -> float:
    """Operations a second on one large product, by the faster library."""
    matrix = np.ones((size, size), np.float32)
    ours, theirs = jax.device_put(matrix), torch.tensor(matrix, device=DEVICE)
    rivals = {
        "JAX": lambda: (ours @ ours).block_until_ready(),
        "PyTorch": lambda: (theirs @ theirs)[0, 0].item(),
    }
    return 2 * size**3 / min(timing.median for timing in interleaved(rivals).values())


def jax_call(name: str, mode: str, data: Data, params: Any) -> tuple[Callable[[], Any], int, float]:
    """The call, its working memory in bytes, and its seconds of compiling."""
    # PyTorch gets all of a CPU's cores, but one accelerator.
    mesh = ar.data_mesh() if jax.default_backend() == "cpu" else None
    functions, adam = in_jax(name, mesh, mode == WITH_REWARD), optax.adam(RATE)

    def step(state: Any, key: Any, data: Data) -> Any:
        updates, moments = adam.update(jax.grad(functions.loss)(state[0], key, data), state[1])
        return optax.apply_updates(state[0], updates), moments

    training, place = mode != "inference", mesh and NamedSharding(mesh, PartitionSpec())
    state = (params, adam.init(params)) if training else params
    arguments = jax.device_put([state, jax.random.key(0), data], place)
    function = jax.jit(step, out_shardings=place) if training else jax.jit(functions.forward)
    started = time.perf_counter()
    compiled = function.lower(*arguments).compile()
    seconds, memory = time.perf_counter() - started, compiled.memory_analysis()

    def call() -> None:
        result = jax.block_until_ready(compiled(*arguments))
        if training:
            arguments[0] = result

    on_each = memory.temp_size_in_bytes + memory.output_size_in_bytes
    return call, on_each * (mesh.size if mesh else 1), seconds


def torch_call(name: str, mode: str, data: Data, params: Any, form: str) -> Callable[[], None]:
    functions = in_torch(name, data, form, DEVICE, mode == WITH_REWARD)
    weights = load_weights(params, DEVICE)
    adam = torch.optim.Adam(weights.values(), RATE, fused=True)

    def call() -> None:
        if form == "cuda graphs":
            torch.compiler.cudagraph_mark_step_begin()
        if mode != "inference":
            functions.loss(weights).backward()
            adam.step()
            adam.zero_grad()
        else:
            with torch.no_grad():
                functions.forward(weights)
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return call


def torch_bytes(call: Callable[[], None]) -> int:
    """The most that one call has allocated at a time."""
    if DEVICE == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = (x for x in profile.profiler.kineto_results.events() if x.name() == "[memory]")
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return int(np.cumsum([0, *changes]).max())
