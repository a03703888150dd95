import json
import shutil

import numpy as np
import pytest
from drawing import glyph, glyphs, line_picture, write_idx
from PIL import Image

import ablrefl_jax as ar
from ablrefl_jax.formats.images.symbol_sets import read_symbols
from ablrefl_jax.networks import dinov2
from ablrefl_jax.tasks.arithmetic import perception
from ablrefl_jax.tasks.arithmetic.examples import compose
from ablrefl_jax.tasks.arithmetic.knowledge import PROBLEMS
from ablrefl_jax.tasks.arithmetic.reading import nearest_sound
from ablrefl_jax.tasks.arithmetic.task import learner
from ablrefl_jax.tasks.defaults import Source, make_config


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return str(write_idx(tmp_path_factory.mktemp("digits")))


def solve(ablrefl, task, path, *options):
    code, output, _ = ablrefl("solve", task, path, "--json", *options)
    return code, [json.loads(line) for line in output.splitlines()]


@pytest.mark.slow
def test_addition_is_learned_from_sums_alone(ablrefl, digits, tmp_path):
    small = "--steps", 100, "--batch-size", 48
    code, _, notes = ablrefl(
        "train", "addition", "--data", digits, "--out", tmp_path / "run", *small
    )
    assert code == 0
    assert "0 labelled" in notes
    assert "Of 4,800 examples drawn, 0 had no candidate" in notes
    report = json.loads(ablrefl("evaluate", tmp_path / "run", "--json")[1])
    assert report["methods"]["network"]["symbols"] > 0.9
    np.save(tmp_path / "pair.npy", glyphs("47")[None])
    _, (answer,) = solve(ablrefl, "addition", tmp_path / "pair.npy", "--run", tmp_path / "run")
    assert (answer["status"], answer["solution"], answer["result"]) == ("solved", [4, 7], 11)


def test_formulas_are_read_with_padding_and_never_divide_by_zero(ablrefl, tmp_path):
    np.save(tmp_path / "formulas.npy", [glyphs(x.ljust(5)) for x in ("1+2/3", "8", "12-30", "4/0")])
    code, answers = solve(ablrefl, "formula", tmp_path / "formulas.npy")
    assert answers[0]["solution"] == [1, "+", 2, "/", 3]
    assert [x.get("fraction") for x in answers] == ["5/3", "8", "-18", None]
    assert (code, answers[3]["status"], answers[3]["result"]) == (1, "unknown", None)
    assert "shows 5 symbols" in ablrefl("solve", "addition", line_picture("1+2/3", tmp_path))[2]


def test_a_picture_of_a_false_equation_is_not_made_true(ablrefl, tmp_path):
    assert ablrefl("solve", "equation", line_picture("17+8=25", tmp_path))[:2] == (
        0,
        "1: 17+8=25 is true\n",
    )
    code, output, _ = ablrefl("solve", "equation", line_picture("2+2=5", tmp_path))
    assert (code, output) == (1, "1: unknown. It looks like 2+2=5, which is no true equation.\n")


def test_other_notation_gets_no_value(ablrefl, tmp_path):
    for text in ("3+4=", "(3+4)"):
        code, output, _ = ablrefl("solve", "formula", line_picture(text, tmp_path))
        assert (code, "cannot be read" in output) == (1, True)
    assert "decimal points" in ablrefl("solve", "formula", line_picture("1.5+2", tmp_path))[2]
    np.save(tmp_path / "hole.npy", glyphs("3 4"))
    assert "blank image between" in ablrefl("solve", "formula", tmp_path / "hole.npy")[2]


def test_a_doubtful_symbol_is_repaired():
    scores = np.where(np.arange(12) == np.array([2, 10, 2, 11, 9])[:, None], 0.0, -20.0)
    scores[4, 4], scores[0, 7] = -1, -2
    network = ar.Network(None, lambda logits, *_: ar.Proposal(logits, np.zeros(5), logits))
    repair = nearest_sound(PROBLEMS["equation"], once=False)
    found = ar.solve(network, scores, None, ar.Instance(np.full(5, ar.BLANK)), repair)
    assert found.solution.tolist() == [2, 10, 2, 11, 4]
    assert np.flatnonzero(found.flagged).tolist() == [4]


def test_training_sees_no_symbol_no_single_digit_and_no_test_image(digits, tmp_path):
    (tmp_path / "hwf.json").write_text(json.dumps([{"expr": x} for x in ("7", "1+2", "9/3*2")]))
    config, source = make_config("formula"), Source(digits, str(tmp_path / "hwf.json"))
    train, test = (compose(config, source, part) for part in (False, True))
    assert (train.results, test.results) == ([3, 6], [7, 3, 6])
    assert not set(map(bytes, train.inputs)) & set(map(bytes, test.inputs))
    assert (learner(config, source, lambda _: None).batch_at(1).labels == ar.BLANK).all()


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        ("formula", "1+2\n\n3++4", "line 3: '3++4' is not like"),
        ("formula", "1/0", "divides by zero"),
        ("formula", '[{"expr": "1+2"}, {"res": 3}]', "record 2"),
        ("equation", "1+2=4", "is false"),
        ("addition", "addition(train(1),train(2),4).", "do not add up to 4"),
        ("addition", "# nothing", "holds no example"),
    ],
)
def test_bad_examples_are_refused_with_their_place(digits, tmp_path, task, text, message):
    (tmp_path / "examples").write_text(text)
    with pytest.raises(ar.InputError) as refusal:
        compose(make_config(task), Source(digits, str(tmp_path / "examples")), False)
    assert message in str(refusal.value)


def test_an_hwf_folder_and_its_archives_split_alike_and_keep_copies_together(tmp_path):
    for name, character in {"1": "1", "-": "-", "times": "x", "div": "/", "alpha": "a"}.items():
        (tmp_path / "hwf" / name).mkdir(parents=True)
        for number in range(40):
            image = Image.fromarray(255 - glyph(character, 8 + number % 20)).resize((45, 45))
            image.save(tmp_path / "hwf" / name / f"exp{number}.jpg")
    paths = [shutil.make_archive(tmp_path / "all", x, tmp_path / "hwf") for x in ("zip", "gztar")]
    train, test = (read_symbols(str(tmp_path / "hwf"), "0123456789+-*/", x) for x in (False, True))
    assert np.bincount([*train.symbols, *test.symbols])[[1, 11, 12, 13]].tolist() == [40] * 4
    assert (
        len(test.symbols) > 0 == len(set(map(bytes, train.images)) & set(map(bytes, test.images)))
    )
    for path in paths:
        assert np.array_equal(read_symbols(path, "0123456789+-*/", True).images, test.images)


def test_photographs_train_on_features_that_are_computed_once(ablrefl, tmp_path, monkeypatch):
    generator, calls = np.random.default_rng(0), []
    looks = generator.integers(0, 200, (10, 3072))
    for name in ("data_batch_1.bin", "test_batch.bin"):
        classes = np.arange(40) % 10
        pixels = looks[classes] + generator.integers(0, 50, (40, 3072))
        (tmp_path / name).write_bytes(np.uint8(np.column_stack([classes, pixels])).tobytes())

    def stand_in(images):
        calls.append(len(images))
        return np.float32(images.reshape(len(images), -1)[:, :384])

    monkeypatch.setattr(perception, "_extractor", lambda: stand_in)
    command = "train", "addition", "--data", tmp_path, "--out", tmp_path / "run", "--steps", 60
    assert "need --body dinov2" in ablrefl(*command)[2]
    assert ablrefl(*command, "--body", "dinov2")[0] == 0
    for _ in range(2):
        report = json.loads(ablrefl("evaluate", tmp_path / "run", "--json")[1])
    assert (report["methods"]["network"]["results"], sum(calls)) == (1, 80)


def test_dinov2_agrees_with_transformers():
    transformers, torch = map(pytest.importorskip, ("transformers", "torch"))
    rows, columns = np.mgrid[:140, :140] * 0.8
    image = np.uint8(
        np.stack([rows * 2, 255 * (np.hypot(rows - 50, columns - 60) < 30), columns], -1)
    )
    pixels = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.AutoModel.from_pretrained(dinov2.MODEL, revision=dinov2.REVISION)
    wanted = model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).pooler_output[0].detach()
    np.testing.assert_allclose(perception.frozen_features(image[None])[0], wanted, atol=2e-3)
