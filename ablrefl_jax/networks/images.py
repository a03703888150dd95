"""A small convolutional reader of 28×28 symbols, and the distortions that it is trained under."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Num, PRNGKeyArray
from numpy.lib.stride_tricks import sliding_window_view

from ablrefl_jax.arrays import Array
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.rules.table import rows_of

Images = Num[Array, "*batch height width"]
"""Light ink on black, from 0 to 255."""

_LAYERS = ((24, 6, 2), (48, 4, 2), (96, 3, 1))  # channels, window and stride
# In pixels at the image's edge, for the terms 1, y, x, y², x² and xy of a displacement.
_SPREAD = np.array([0.7, 0.9, 1.1, 1.0, 1.0, 1.0], np.float32)


class _Convolution(nn.Module):
    """As a gather and a product: within a loop on a CPU, `nn.Conv` trains ten times slower."""

    channels: int
    window: int
    stride: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "images height width inputs"]
    ) -> Float[Array, "images rows columns channels"]:
        count, height, width, inputs = x.shape
        shape = self.window, self.window, inputs, self.channels
        kernel = self.param("kernel", nn.initializers.he_normal(), shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, self.channels, jnp.float32)
        pixels = np.arange(height * width).reshape(height, width)
        windows = sliding_window_view(pixels, shape[:2])[:: self.stride, :: self.stride]
        places = x.reshape(count, -1, inputs).at[:, windows.ravel()]
        patches = places.get(mode="promise_in_bounds", wrap_negative_indices=False)
        outputs = patches.reshape(-1, kernel[..., 0].size) @ kernel.reshape(-1, self.channels)
        return (outputs + bias).reshape(count, *windows.shape[:2], -1)


def _convolution(channels: int, window: int, stride: int, name: str) -> nn.Module:
    """Both forms have the same parameters."""
    if not on_accelerator():
        return _Convolution(channels, window, stride, name=name)
    start = nn.initializers.he_normal()
    return nn.Conv(channels, (window, window), stride, "VALID", kernel_init=start, name=name)


class SymbolReader(nn.Module):
    """Each image's logits, and the embedding that they are read from.

    LeNet with strides in place of pooling, whose gradient is slow on a CPU.
    """

    symbols: int
    width: int = 128

    @nn.compact
    def __call__(
        self, images: Images
    ) -> tuple[Float[Array, "*batch symbols"], Float[Array, "*batch features"]]:
        x = jnp.asarray(images).reshape(-1, *images.shape[-2:], 1) / 128
        for number, (channels, window, stride) in enumerate(_LAYERS):
            x = nn.relu(_convolution(channels, window, stride, f"_Convolution_{number}")(x))
        embedding = nn.LayerNorm()(nn.Dense(self.width)(x.reshape(*images.shape[:-2], -1)))
        return nn.Dense(self.symbols)(nn.relu(embedding)), embedding


def distort(key: PRNGKeyArray, images: Images, strength: float = 1.0) -> Images:
    """Shift, turn, stretch and bend each image at random, as handwriting varies."""
    height, width = images.shape[-2:]
    framed = jnp.pad(jnp.float32(images).reshape(-1, height, width), ((0, 0), (1, 1), (1, 1)))
    pixels = np.indices((height, width), np.float32).reshape(2, -1)
    y, x = 2 * pixels / pixels.max(-1, keepdims=True) - 1
    terms = np.stack([np.ones_like(x), y, x, y * y - 1 / 3, x * x - 1 / 3, x * y])
    draws = jax.random.normal(key, (2, len(framed), len(terms)), jnp.float32)
    moves = draws * (strength * _SPREAD) @ terms
    limits = np.array([height, width], np.float32)[:, None, None] + 0.999
    source = jnp.clip(pixels[:, None] + 1 + moves, 0, limits)

    # Bilinear, without `map_coordinates`, whose checks of each index cost more than the rest.
    row, column = corner = source.astype(jnp.int32)
    down, right = source - corner
    first = (jnp.arange(len(framed))[:, None] * (height + 2) + row) * (width + 2) + column

    def along_row(start: Array) -> Array:
        left = rows_of(framed.ravel(), start)
        return left + right * (rows_of(framed.ravel(), start + 1) - left)

    upper = along_row(first)
    return (upper + down * (along_row(first + width + 2) - upper)).reshape(images.shape)
