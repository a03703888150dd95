"""Keep what is slow to start between queries, for any thread to borrow."""

import queue
import subprocess
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any


class SolverProcess(subprocess.Popen[bytes]):
    """A program that answers on its standard output what it is asked on its standard input."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(
        self, name: str, command: Sequence[Any], env: dict[str, str] | None = None
    ) -> None:
        self._name, pipe = name, subprocess.PIPE
        # In a session of its own, since Ctrl-C is ours to handle.
        super().__init__(command, stdin=pipe, stdout=pipe, env=env, start_new_session=True)

    @contextmanager
    def exchange(self) -> Iterator[None]:
        """Around a request and its reply. A failure ends the process, and is an `OSError`."""
        try:
            yield
        except (OSError, EOFError, ValueError) as error:
            self.end()
            problem = f"{self._name} ended without an answer (exit code {self.returncode})"
            raise OSError(problem) from error

    def end(self) -> None:
        self.kill()
        with suppress(OSError):  # a request may be left unsent
            self.stdin.close()
        self.stdout.close()
        self.wait()


class SolverPool:
    """Calls `end` on all that it holds once it is dropped, or before the interpreter shuts down."""

    def __init__(self, end: Callable[[Any], None]) -> None:
        self._held: queue.SimpleQueue[Any] = queue.SimpleQueue()
        weakref.finalize(self, _end_all, self._held, end)

    def borrow(self, start: Callable[[], Any]) -> Any:
        """One that is idle, or else a new one."""
        try:
            return self._held.get_nowait()
        except queue.Empty:
            return start()

    def put(self, borrowed: Any) -> None:
        self._held.put(borrowed)


def _end_all(held: "queue.SimpleQueue[Any]", end: Callable[[Any], None]) -> None:
    while not held.empty():
        end(held.get())
