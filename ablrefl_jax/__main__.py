from ablrefl_jax.cli.main import run

run()
