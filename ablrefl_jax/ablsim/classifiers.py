"""Small classifiers of vectors. Like `SymbolReader`, each gives logits and features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Float

from ablrefl_jax.arrays import Array

Classified = tuple[Float[Array, "*batch symbols"], Float[Array, "*batch width"]]


class LinearProbe(nn.Module):
    """For frozen pretrained features, which are also what similarity is measured on."""

    symbols: int

    @nn.compact
    def __call__(self, features: Float[Array, "*batch width"]) -> Classified:
        layer = nn.Dense(self.symbols, kernel_init=nn.initializers.normal(1e-3))
        return layer(jax.nn.standardize(features) / 4), features


class RowClassifier(nn.Module):
    """For the rows of a table. Its features are the columns, normalised."""

    symbols: int
    means: tuple[float, ...]
    deviations: tuple[float, ...]

    @nn.compact
    def __call__(self, rows: Float[Array, "*batch columns"]) -> Classified:
        columns = (rows - jnp.array(self.means)) / jnp.array(self.deviations)
        return nn.Dense(self.symbols)(nn.relu(nn.Dense(128)(columns))), columns
