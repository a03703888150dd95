"""A run's metrics, as they are best drawn."""

from ablrefl_jax.reflection.learner import of_finished
from ablrefl_jax.training.learner import Row
from ablrefl_jax.training.runs import Run

_ALWAYS = ("step", "seconds")


def curve_rows(run: Run) -> list[Row]:
    """Each row keeps the metrics of its own phase, as the other phase's are zeros."""
    rows, start, handover = [], 0.0, run.config.pretrain_steps
    for saved in run.metrics():
        row = {name: x for name, x in of_finished(saved).items() if name != "contrastive_loss"}
        if start < handover:
            kept = (*_ALWAYS, "contrastive_loss") if saved["step"] <= handover else _ALWAYS
            row = {name: saved[name] for name in kept}
        rows.append(row)
        start = saved["step"]
    return rows
