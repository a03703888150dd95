import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from jaxtyping import install_import_hook

# Shapes are checked in this process. It holds for later imports alone, so none of ours is above.
CHECKED = "ablsim driver evaluation graphs networks reflection rules sampling solvers training"
install_import_hook([f"ablrefl_jax.{name}" for name in CHECKED.split()], "shapes.checked")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# On a GPU, here and in the commands that tests start: products in all their bits, scatter-adds in
# a fixed order, and memory left for the other workers.
jax.config.update("jax_default_matmul_precision", "highest")
os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
os.environ["XLA_FLAGS"] = f"--xla_gpu_deterministic_ops=true {os.environ.get('XLA_FLAGS', '')}"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture
def ablrefl(capfd):
    """Run a command in this process; gives its exit code, standard output and standard error."""
    from ablrefl_jax.cli.main import main

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code
        return code, *capfd.readouterr()

    return run


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """No test reads or fills the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("ABLREFL_CACHE", str(folder))
    return folder


@pytest.fixture
def quick_compile(monkeypatch):
    """For tests that compile much and compute little, here and in the processes that they start."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
