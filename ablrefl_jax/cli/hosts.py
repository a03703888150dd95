"""Where the coordinator of several processes listens, and which GPUs each process takes."""

import ipaddress
import re
from collections.abc import Mapping


def bind_address(coordinator: str) -> str | None:
    """None leaves it to JAX, which listens on every interface.

    A host's own name often stands for 127.0.1.1 there, where no other host could reach it.
    """
    host = coordinator.rpartition(":")[0]
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return coordinator if host == "localhost" else None
    return coordinator


def own_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """Under SLURM, this task's share of the GPUs that its node's tasks all see. None is all."""
    if "SLURM_LOCALID" not in environment or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    # Such as "2(x3),1": two tasks on each of three nodes, and one on the fourth.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment.get("SLURM_STEP_TASKS_PER_NODE", ""))
    counts = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    tasks = counts[int(environment.get("SLURM_NODEID", 0))] if counts else 1
    on_node, listed = (
        int(environment.get("SLURM_GPUS_ON_NODE", 0)),
        environment.get("CUDA_VISIBLE_DEVICES"),
    )
    visible = len(listed.split(",")) if listed else on_node
    if tasks == 1 or not visible or visible < on_node:  # in the last case SLURM has shared them out
        return None
    each, own = max(visible // tasks, 1), int(environment["SLURM_LOCALID"])
    return [(own * each + i) % visible for i in range(each)]
