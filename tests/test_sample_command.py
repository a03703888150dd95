import json

import numpy as np
import pytest
from pysat.examples.genhard import PHP

import ablrefl_jax as ar


@pytest.fixture
def cnf(tmp_path):
    def write(text):
        (tmp_path / "formula.cnf").write_bytes(text.encode())
        return tmp_path / "formula.cnf"

    return write


def dimacs(variables, clauses):
    return f"p cnf {variables} {len(clauses)}\n" + "".join(
        f"{' '.join(map(str, x))} 0\n" for x in clauses
    )


def test_a_file_as_the_benchmarks_write_it(cnf):
    text = "\ufeffw 1 0.9\r\nw 1 0.25\r\nc ind 3 0\r\np  cnf 3  2\r\n"
    text += "c p show 1 0\r\nw 2 4\r\nw -2 6 0\r\n"
    rules, logits, over = ar.read_cnf(cnf(text + "p cnf 3 2\n 1 -2\n3 0 -1 -1\t2 0\n%\n0\n"))
    assert np.allclose(np.exp(logits), [[0.75, 0.25], [6, 4], [1, 1]])
    assert (over.tolist(), rules.term_literal.tolist()) == ([0, 2], [1, 2, 5, 0, 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line like"),
        ("1 2 0", "line 1: a clause comes before"),
        ("p edge 2 1", "line 1: the header must"),
        ("p cnf 2 1\n1 3 0", "line 2: 3 is beyond"),
        ("p cnf 2 1\n1 b 0", "line 2: 'b' is not"),
        ("p cnf 2 1\n1 2", "line 2: the last clause does not end"),
        ("c\np cnf 2 2\n1 2 0", "line 2: the header promises 2"),
        ("p cnf 2 1\nx1 2 0", "line 2: XOR"),
        ("w 1 4\np cnf 2 0", "line 1: a weight above 1"),
        ("w 1 0,5\np cnf 2 0", "line 1: the weight '0,5'"),
        ("c ind 5 0\np cnf 2 0", "line 1: 5 is beyond"),
        ("p cnf 99999999 1", "line 1: a formula may have"),
    ],
)
def test_a_malformed_file_is_refused_by_its_line(ablrefl, cnf, text, message):
    code, output, error = ablrefl("sample", cnf(text), "-n", 1)
    assert (code, output) == (2, "")
    assert message in error


def test_samples_follow_the_seed_the_weights_and_the_sampling_set(ablrefl, cnf):
    path = cnf("c ind 1 2 0\nw 2 1\n" + dimacs(4, [[1, 3], [1, 4, 2]]))
    first, again, other = (ablrefl("sample", path, "-n", 2000, "--seed", x)[1] for x in (1, 1, 2))
    assert first == again != other
    assert set(first.splitlines()) == {"1 2 0", "-1 2 0"}
    assert 900 < first.count("-1") < 1100  # over whole assignments it would be 667


@pytest.mark.parametrize("clauses", [[[1], [-1]], [[]]])
@pytest.mark.parametrize("options", [[], ["--approximate"]])
def test_no_solution_is_an_answer(ablrefl, cnf, clauses, options):
    code, output, _ = ablrefl("sample", cnf(dimacs(1, clauses)), "-n", 5, "--json", *options)
    assert (code, json.loads(output)) == (
        0,
        {"status": "infeasible", "solution": None, "exact": True},
    )


def test_a_formula_without_clauses_is_sampled(ablrefl, cnf):
    assert len(set(ablrefl("sample", cnf("p cnf 2 0"), "-n", 99)[1].splitlines())) == 4


def test_a_solver_out_of_time_proves_nothing(ablrefl, cnf):
    pigeons = PHP(12)
    code, output, _ = ablrefl(
        "sample", cnf(dimacs(pigeons.nv, pigeons.clauses)), "--time-limit", 0.1, "--json"
    )
    assert (code, json.loads(output)["status"]) == (1, "unknown")


def test_where_nothing_exact_finishes_the_solver_starts_the_chains(ablrefl, cnf):
    generator = np.random.default_rng(0)
    signs, chosen = (
        generator.choice([-1, 1], (340, 3)),
        generator.random((340, 100)).argsort()[:, :3],
    )
    clauses = (signs * (chosen + 1))[(signs > 0).any(-1)].tolist()
    path = cnf(dimacs(100, clauses))
    code, output, error = ablrefl("sample", path, "-n", 20, "--time-limit", 0.5)
    assert (code, output) == (1, "")
    assert "--approximate" in error
    code, output, _ = ablrefl("sample", path, "-n", 20, "--approximate", "--json")
    samples = [json.loads(line) for line in output.splitlines()]
    assert (code, len({tuple(x["solution"]) for x in samples})) == (0, 20)
    assert not any(x["exact"] for x in samples)
    assert all(set(x["solution"]) & set(clause) for x in samples for clause in clauses)


def test_every_public_file_is_read(shared):
    paths = sorted((shared / "data" / "cnf").glob("*/*.cnf"))
    sizes = {path.stem: len(ar.read_cnf(path).over) for path in paths}
    assert (len(sizes), sizes["s953a_3_2"], sizes["uf50-01"]) == (30, 45, 50)
