"""A network in the forms that a configuration's `max_rounds` asks for."""

from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.model import Network
from ablrefl_jax.networks.proposal import Apply
from ablrefl_jax.networks.recurrence import Recurrence, deliberate
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.config import TrainConfig


def for_training(
    network: Network, knowledge: KnowledgeBase, config: TrainConfig
) -> Apply | Recurrence:
    if config.stages == 1:
        return network.apply
    if network.advance is None or network.read is None:
        raise InputError("max-rounds needs a network with `advance` and `read`, to go on from")
    if knowledge.value is not None:
        raise InputError("max-rounds halts at the first valid answer, so it suits no objective")
    return Recurrence(network.advance, network.read, config.attempt_stages)


def for_inference(network: Network, knowledge: KnowledgeBase, config: TrainConfig) -> Apply:
    form = for_training(network, knowledge, config)
    if not isinstance(form, Recurrence):
        return form
    return deliberate(form, knowledge.breaks, config.stages, config.restart)
