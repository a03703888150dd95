"""The entry point: runs one command, and turns each way of failing into a message and a code."""

import gc
import importlib
import logging
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from ablrefl_jax.cli.parser import make_parser
from ablrefl_jax.errors import InputError, in_words
from ablrefl_jax.interrupts import exit_on_interrupt, interrupted_code

UNKNOWN, BAD_INPUT, CLOSED_PIPE = 1, 2, 141


def main(arguments: Sequence[str] | None = None, own_process: bool = False) -> int:
    """With `own_process`, JAX has not started yet, and is set up for the command."""
    options = make_parser().parse_args(arguments)

    def command() -> int:
        # Imported only now: each command brings in JAX.
        if own_process:
            importlib.import_module("ablrefl_jax.cli.startup").set_up(options)
        return importlib.import_module(f"ablrefl_jax.cli.{options.command}").main(options)

    try:
        return exit_code_of("ablrefl", command)
    except (RuntimeError, ValueError) as error:
        if not options.coordinator or "gloo" not in str(error).lower():
            raise
        print("ablrefl: another process has ended; see its message", file=sys.stderr)
        return BAD_INPUT


def exit_code_of(program: str, command: Callable[[], int]) -> int:
    """Run `command`. Bad input gives one line, after the name of the `program`."""
    try:
        code = command()
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return interrupted_code()
    except BrokenPipeError:
        discard_output()
        return CLOSED_PIPE
    except (InputError, OSError) as error:
        print(f"{program}: {in_words(error)}", file=sys.stderr)
        if isinstance(error, OSError):
            discard_output()
        return BAD_INPUT


def run() -> None:
    exit_on_interrupt()
    gc.set_threshold(100_000)  # importing and tracing make many objects, and little garbage
    # We report a damaged checkpoint in one line; Orbax would add a traceback for each array.
    logging.getLogger("absl").disabled = logging.getLogger("asyncio").disabled = True
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.unraisablehook = lambda _: None
    # Python handles signals on the main thread alone, so that one must never be inside a solver.
    with ThreadPoolExecutor(1) as pool:
        command = pool.submit(main, own_process=True)
        while not wait([command], 0.1).done:  # a signal that lands on another thread wakes nothing
            pass
        gc.freeze()  # spares the exit a last sweep
        sys.exit(command.result())


def discard_output() -> None:
    """Keep Python from failing again as it flushes standard output at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
