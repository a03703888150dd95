"""The shapes in the package's hints are checked while the tests run; see shapes.py."""

import numpy as np
import pytest
from jaxtyping import TypeCheckError

import ablrefl_jax as ar


def test_a_wrong_shape_raises_where_broadcasting_would_hide_it():
    logits, mask = np.zeros((2, 3)), np.ones((2, 3), bool)
    assert ar.size_loss(logits, mask, keep=0.5) == 0
    with pytest.raises(TypeCheckError, match="parameter 'mask'"):
        ar.size_loss(logits, mask[:, :1], keep=0.5)
    assert not ar.reflect(ar.Proposal(np.zeros((2, 3, 4)), logits)).any()
    with pytest.raises(TypeCheckError, match="parameter 'proposal'"):
        ar.reflect(ar.Proposal(np.zeros((2, 5, 4)), logits))
