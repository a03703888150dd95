import re
import sys
from types import SimpleNamespace

import numpy as np

from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.networks import dinov2
from ablrefl_jax.tasks.arithmetic import perception


def bicubic_weights(old, new, a=-0.75):
    """Keys' convolution at half-pixel centres, as `torch.nn.functional.interpolate` does it."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    x = abs(centres[:, None] - np.arange(old))
    near, far = (a + 2) * x**3 - (a + 3) * x**2 + 1, a * (x**3 - 5 * x**2 + 8 * x - 4)
    return np.select([x <= 1, x < 2], [near, far])


def test_a_fixed_revision_is_fetched_and_its_positions_resized_as_in_pytorch(monkeypatch):
    positions = np.float32(np.random.default_rng(0).normal(size=(1 + 37 * 37, 4)))
    asked = {}
    hub = SimpleNamespace(hf_hub_download=lambda *_, **options: asked.update(options))
    files = SimpleNamespace(load_file=lambda _: {"embeddings.position_embeddings": positions[None]})
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setitem(sys.modules, "safetensors.numpy", files)
    found, weights = dinov2.load_dinov2()["positions"], bicubic_weights(37, 10)
    wanted = np.einsum("ia,jb,abw->ijw", weights, weights, positions[1:].reshape(37, 37, 4))
    np.testing.assert_allclose(found, [positions[0], *wanted.reshape(-1, 4)], atol=1e-4)
    assert re.fullmatch("[0-9a-f]{40}", asked["revision"])


def test_features_cached_by_the_first_release_are_not_used(cache, monkeypatch):
    images = np.zeros((2, 32, 32, 3), np.uint8)
    (cache / "dinov2-small-140").mkdir()
    np.save(cache / "dinov2-small-140" / f"{fingerprint(images)}.npy", np.zeros((2, 384)))
    monkeypatch.setattr(perception, "_extractor", lambda: lambda x: np.ones((len(x), 384)))
    assert perception.cached_features(images, lambda _: None).all()
