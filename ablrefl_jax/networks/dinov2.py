"""Frozen self-supervised features of photographs, from DINOv2's small ViT (Oquab et al. 2023)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, UInt8

from ablrefl_jax.arrays import Array
from ablrefl_jax.errors import InputError

MODEL, WIDTH = "facebook/dinov2-small", 384
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SIDE = 140  # 40% of the usual 224's cost. At 112, CIFAR-10's classes are too hard to tell apart
# Names cached features, so it must tell apart all that changes them.
FEATURES_NAME = f"dinov2-small-{REVISION[:12]}-{SIDE}-v2"
_PATCH, _HEADS, _LAYERS = 14, 6, 12
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def load_dinov2() -> dict[str, Any]:
    """The weights from Hugging Face, with the positions brought to `SIDE`."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
    except ImportError:
        raise InputError("DINOv2 needs an extra: pip install 'ablrefl_jax[pretrained]'") from None
    try:
        path = hf_hub_download(MODEL, "model.safetensors", revision=REVISION)
        weights: dict[str, Any] = load_file(path)
    except Exception as error:  # the hub and its HTTP client raise many types for one cause
        raise InputError(f"cannot get {MODEL} from Hugging Face: {error}") from error
    weights["positions"] = resized_positions(weights["embeddings.position_embeddings"][0])
    return weights


def resized_positions(
    positions: Float[np.ndarray, "trained_tokens width"],
) -> Float[np.ndarray, "tokens width"]:
    """The class token's embedding, then those of the patches at `SIDE`."""
    width, across = positions.shape[-1], SIDE // _PATCH
    grid: Any = positions[1:].reshape(round(len(positions) ** 0.5), -1, width)
    # The model was trained with PyTorch's kernel (a = −0.75). Plain "cubic" is Pillow's (−0.5).
    grid = jax.image.resize(grid, (across, across, width), "cubic-pytorch", antialias=False)
    return np.concatenate([positions[:1], grid.reshape(-1, width)])


def dinov2_features(
    weights: dict[str, Any], images: UInt8[Array, "images height width 3"]
) -> Float[Array, "images 384"]:
    """Each image's class token."""

    def dense(name: str, x: Array) -> Array:
        kernel = weights[f"{name}.weight"]
        return x @ kernel.reshape(len(kernel), -1).T + weights[f"{name}.bias"]

    def norm(name: str, x: Array) -> Array:
        x = jax.nn.standardize(x, variance=x.var(-1, keepdims=True), epsilon=1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    count, across = len(images), SIDE // _PATCH
    x = jax.image.resize(images / 255, (count, SIDE, SIDE, 3), "cubic")  # as Pillow does
    x = ((x - _MEAN) / _DEVIATION).reshape(count, across, _PATCH, across, _PATCH, 3)
    patches = x.transpose(0, 1, 3, 5, 2, 4).reshape(count, across**2, -1)
    first = jnp.broadcast_to(weights["embeddings.cls_token"], (count, 1, WIDTH))
    x = jnp.concatenate([first, dense("embeddings.patch_embeddings.projection", patches)], 1)
    x += weights["positions"]
    for layer in (f"encoder.layer.{i}" for i in range(_LAYERS)):
        h = norm(f"{layer}.norm1", x)
        query, key, value = (
            dense(f"{layer}.attention.attention.{part}", h).reshape(*h.shape[:2], _HEADS, -1)
            for part in ("query", "key", "value")
        )
        h = jax.nn.dot_product_attention(query, key, value).reshape(x.shape)
        x += dense(f"{layer}.attention.output.dense", h) * weights[f"{layer}.layer_scale1.lambda1"]
        h = jax.nn.gelu(dense(f"{layer}.mlp.fc1", norm(f"{layer}.norm2", x)), approximate=False)
        x += dense(f"{layer}.mlp.fc2", h) * weights[f"{layer}.layer_scale2.lambda1"]
    return norm("layernorm", x[:, 0])
