"""The model counters' dialects of DIMACS, against weights worked out by hand."""

import numpy as np
import pytest
from scipy.special import softmax

import ablrefl_jax as ar


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "formula.cnf").write_text(text)
        return ar.read_cnf(tmp_path / "formula.cnf")

    return read_text


PLAIN = "p cnf 3 1\n1 -3 0\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN + "c weights 0.8 0.2 1 1 1 3",
        "C Weights: 4 1 .5 .5\nc weights 2.5e-1 3/4\n" + PLAIN,
        "c weights PW_1 NW_1 ... PW_n NW_n\nc weights 8 2 1 1 1 3\n" + PLAIN,
        PLAIN + "w 1 0.8\nw 2 -1\nw 3 0.25",
        PLAIN + "w\t1\t0.8\nw 2 0.1\nw 2 -1.0\nw -3 0.75",
        PLAIN + "c t wmc\nc p weight 1 0.8 0\nc  p  weight -3 0.75 0",
        PLAIN + "%\n0\n\nw 1 0.8\nc p weight 3 0.25 0",
        PLAIN + "# w 2 0.1\nc weights are those of model 2\nw 1 0.8\nw 3 0.25",
        "p wcnf 3 1\nw 1 4 0\nw -1 1 0\nw 3 1 0\nw -3 3 0\n1 -3 0",
    ],
)
def test_every_dialect_gives_the_same_weights(read, text):
    assert np.allclose(softmax(read(text).logits, -1)[:, 1], [0.8, 0.5, 0.25])


@pytest.mark.parametrize(
    ("text", "over"),
    [
        ("c Ind set of 30 nodes\nc independent 1 2\nc show me\nc ind\n" + PLAIN, [0, 1, 2]),
        ("c ind: 3 1 0\n" + PLAIN, [0, 2]),
        ("c t pmc\np cnf 3 1 2\nc p show 3 1 0\n1 -3 0", [0, 2]),
        ("p pcnf 3 1 2\nvp 3 1 0\n1 -3 0", [0, 2]),
        (PLAIN + "%\n0\nc ind 2 0", [1]),
    ],
)
def test_a_sampling_set_is_told_from_a_comment(read, text, over):
    assert read(text).over.tolist() == over


@pytest.mark.parametrize("unit", [2, -2])
def test_a_lone_weight_above_one_does_no_harm_to_a_fixed_variable(read, unit):
    rules, logits, over = read(f"p cnf 2 1\n{unit} 0\nc p weight 2 7.5 0")
    found = ar.sample(rules, 100, logits, over)
    assert np.unique(found.samples, axis=0).tolist() == [[0, unit > 0], [1, unit > 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "c weights 0.8 0.2", "line 3: 'c weights' needs 6 numbers"),
        (PLAIN + "c weights 1 1 1 1 1 1 1 1", "line 3: 'c weights' needs 6 numbers"),
        (PLAIN + "c weights 0,8 0,2 1 1 1 1", "line 3: the weight '0,8'"),
        (PLAIN + "c weights nan 1 1 1 1 1", "line 3: the weight 'nan'"),
        (PLAIN + "c weights = [1, 1, 1, 1, 1, 1]", r"line 3: the weight '\[1,'"),
        (PLAIN + "c w 1 0.8", "line 3: 'c w' may or may not be a comment"),
        (PLAIN + "c weight 1 0.8 0", "line 3: 'c weight' may or may not"),
        (PLAIN + "c p weight x 0.8", "line 3: 'x' is not"),
        (PLAIN + "c p weight 1 -1 0", "line 3: the weight '-1'"),
        (PLAIN + "w 1 -1\nw -1 2", "line 4: 1 is marked as unweighted"),
        (PLAIN + "w 1 3", "line 3: a weight above 1 needs one for -1"),
        (PLAIN + "c ind 1 two 0", "line 3: 'two' is not"),
        ("p cnf 3 1 2\n1 -3 0", "line 1: the header promises 2 variables in the sampling set"),
        ("p wcnf 3 1 9\n9 1 -3 0", "line 1: this header is MaxSAT's"),
        ("p wcnf 3 1\n2 1 -3 0", "line 1: this header is MaxSAT's"),
        ("p wcnf 3 1\nw 1 0.8 0\n1 -3 0", "line 2: a weight under 'p wcnf' needs one for -1"),
    ],
)
def test_what_may_be_a_weight_is_never_passed_over(read, text, message):
    with pytest.raises(ar.InputError, match=message):
        read(text)
