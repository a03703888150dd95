import csv
import gzip
import zipfile

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from oracles import graphs
from scipy import sparse
from scipy.io import mmwrite

from ablrefl_jax import InputError, read_graphs
from ablrefl_jax.formats.graphs.graph import as_graph

PAW = {(1, 2), (1, 3), (2, 3), (3, 4)}
TU = {"T_A.txt": "1, 2\n2, 1\n4, 5\n5, 4\n", "T_graph_indicator.txt": "1\n1\n1\n2\n2\n"}


def edges_of(graph):
    pairs = zip(*sparse.triu(graph.adjacency).nonzero(), strict=True)
    return {tuple(sorted((graph.names[u], graph.names[v]))) for u, v in pairs}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **layout):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_graphs(tmp_path / name, **layout))

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.clq", "c a title\np edge 4 4\ne 1 2\ne 1 3\ne 2 3\ne 3 4\n"),
        ("g.txt", "\ufeffp col  4\t4 \r\n\r\ne 1 2\r\ne 3 1\r\nc note\r\ne 2 3\r\ne 3 4"),
        ("repeats.col", "p edge 4 6\ne 1 2\ne 2 1\ne 1 3\ne 2 3\ne 3 4\ne 4 4\n"),
        ("doubled.clq", "p edge 4 8\ne 2 1\ne 3 1\ne 3 2\ne 4 3\n"),
        ("g.clq.b", b"11\np edge 4 4\n\x00\x80\xc0\x20"),
        ("g.clq.b.gz", gzip.compress(b"11\np edge 4 4\n\x00\x80\xc0\x20", mtime=0)),
        ("even.clq", "p edge 4 4\nn 1 1\nn 2 1.0\ne 1 2\ne 1 3\ne 2 3\ne 3 4\n"),
        ("bare.mtx", "4 4 4\n2 1\n3 1\n3 2\n4 3"),
        ("zero.mtx", "4 4 5\n2 1 .5\n3 1 -1\n3 2 1e3\n4 3 1\n4 1 0\n"),
        ("g.txt", "%MatrixMarket matrix coordinate pattern symmetric\n4 4 4\n2 1\n3 1\n3 2\n4 3\n"),
        (
            "g.txt",
            'Creator "me"\nVersion 1\ngraph\n[\n'
            + "".join(f"node [ id {x} ]\n" for x in range(1, 5))
            + "".join(f"edge [ source {u} target {v} ]\n" for u, v in [*PAW, (2, 1)])
            + "]",
        ),
        ("g.gr", "p td 4 4\n1 2\n1 3\n2 3\n3 4\n"),
        ("g.graph", "% a note\n4 4\n2 3\n1 3\n1 2 4\n3\n"),
        ("weights.graph", "4 4 11\n9 2 7 3 7\n9 1 7 3 7\n9 1 7 2 7 4 7\n9 3 7\n"),
        ("g.edges", "# Nodes: 4 Edges: 5\n1\t2\n2\t1\n1\t3\n2\t3\n3\t4\n"),
        ("g.csv", "Friends\n\nweight;target;source\n0,5;2;1\n1;3;1\n1;3;2\n1;4;3\n;;\n"),
        ("pandas.csv", ",source,target\n0,1.0,2\n1,1.0,3\n2,2.0,3\n3,3.0,4\n"),
        ("quoted.csv", '"a","b"\n"1", "2"\n"1","3"\n"2","3"\n"3","4"\n'),
        ("networkx.txt", "1 2 {}\n1 3 {'weight': 2, 'x': 1}\n2 3 {}\n3 4 {}\n"),
        ("pandas.tsv", "\tx\ty\n0\t1\t2\n1\t1\t3\n2\t2\t3\n3\t3\t4\n"),
        ("bare-mark.csv", "#\n1,2\n1,3\n2,3\n3,4\n"),
        ("ids.csv", "edge_id,u,v\n7,1,2\n8,1,3\n5,2,3\n6,3,4\n"),
        ("tuples.txt", "[(1, 2),\n (1, 3),\n (2, 3),\n (3, 4)]\n"),
        ("commas.txt", "1 2 0,5\n1 3 0,5\n2 3 1,5\n3 4 2,5\n"),
        ("numpy.txt", "1.000e+00 2.000e+00\n1.0 3E+00\n2 3\n3 4\n"),
        ("konect", "% sym positive\n1 2 1 99\n1 3 1 99\n2 3 1 99\n3 4 1 99\n"),
        ("weighted.txt", "1 2 0.5\n1 3 1e3\n2 3 -1\n3 4 2 # the tail\n"),
    ],
)
def test_each_form_gives_the_same_graph(read, name, content):
    (graph,) = read(name, content)
    assert (sorted(graph.names), edges_of(graph)) == ([1, 2, 3, 4], PAW)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("hub 1\nhub 2\n1 2\n", ["hub", "1", "2"]),
        ("a b\nb c\n1 2\n", ["a", "b", "c", "1", "2"]),
        ("ann,bob,0.5\ncy,dee,1\n", ["ann", "bob", "cy", "dee"]),
        ("0 1\n1 2\n", [0, 1, 2]),
        ("# Nodes: 3 Edges: 2\n0\t1\n1\t2\n", [0, 1, 2]),
        ("person1,person2,start,end\nann,bob,2001,2005\n", ["ann", "bob"]),
        ("source\ttarget\n#ai\t#ml\nbob\t#ai\n#ml\tal\n", ["#ai", "#ml", "bob", "al"]),
        ("from to\nbob #ai\n#start #end\nbob al\n", ["bob", "#ai", "#start", "#end", "al"]),
        ("#ai #ml\nbob #ai # a note\n", ["#ai", "#ml", "bob"]),
        ("#from to\n#my notes\n1 2\n#2 3\n1 4\n", [1, 2, 4]),
        ('source,target\n"NA",ZA\n', ["NA", "ZA"]),
        ("source,target\na,b\nsource,target\nb,c\n", ["a", "b", "c"]),
        ("person1,person2\nann,bob\n", ["ann", "bob"]),
        ('from,to\n#ai,"Room #1"\n# a note, no edge\nRoom #2,#ai\n', ["#ai", "Room #1", "Room #2"]),
        ("Zo\u00eb Al\nZoe\u0308 Bo\n", ["Zo\u00eb", "Al", "Bo"]),
    ],
)
def test_edges_are_not_taken_for_titles_or_comments(read, content, names):
    assert read("g.txt", content)[0].names == names


def test_a_zipped_file_is_known_by_its_own_ending(tmp_path):
    with zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        archive.writestr("g.graph", "3 1\n3\n\n1\n")
    assert edges_of(next(read_graphs(tmp_path / "g.zip"))) == {(1, 3)}


def test_names_and_isolated_nodes_are_kept(read):
    (named,) = read("g.csv", "from,to\nSão Paulo,007\n007,7\nOslo,Oslo\n")
    assert named.names == ["São Paulo", "007", "7", "Oslo"]
    assert edges_of(named) == {("007", "São Paulo"), ("007", "7")}
    (metis,) = read("g.graph", "4 1\n\n3\n2\n")
    assert (len(metis.names), edges_of(metis)) == (4, {(2, 3)})
    assert [len(x.names) for x in read("g.clq", "p edge 0 0\n") + read("g.g6", "?\n@\n")] == [
        0,
        0,
        1,
    ]


@given(graphs(70))
def test_graph6_networkx_and_matrices_agree(tmp_path_factory, graph):
    path = tmp_path_factory.mktemp("g6") / "graph"
    nx.write_graph6(graph, path)
    matrix = nx.to_numpy_array(graph)
    forms = [graph, nx.MultiDiGraph(graph), np.triu(matrix), sparse.coo_matrix(-matrix)]
    for each in [*read_graphs(path), *map(as_graph, forms)]:
        assert (list(each.names), edges_of(each)) == (list(graph), set(graph.edges))


@given(graphs(20).filter(len))
def test_what_networkx_and_scipy_write_is_read_back(tmp_path_factory, graph):
    path = tmp_path_factory.mktemp("written") / "graph"

    def read_back():
        (found,) = read_graphs(path)
        return list(found.names), edges_of(found)

    nx.write_sparse6(graph, path, header=False)
    assert read_back() == (list(graph), set(graph.edges))
    named = nx.relabel_nodes(graph, lambda node: f"Zo\u00eb {node:02}")
    for write in (nx.write_gml, nx.write_graphml):
        write(named, path)
        assert read_back() == (list(named), set(named.edges))
    from_one = nx.convert_node_labels_to_integers(graph, 1)
    for matrix in (nx.to_numpy_array(graph), sparse.coo_array(nx.to_numpy_array(graph))):
        for symmetry in ("general", "symmetric"):
            with path.open("wb") as file:
                mmwrite(file, matrix, symmetry=symmetry)
            assert read_back() == (list(from_one), set(from_one.edges))


@pytest.mark.parametrize("write", [nx.write_gml, nx.write_graphml])
def test_node_weights_are_refused_unless_they_are_equal(tmp_path, write):
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, 9, "Weight")
    write(graph, tmp_path / "graph")
    assert edges_of(next(read_graphs(tmp_path / "graph"))) == {(0, 1), (1, 2)}
    del graph.nodes[0]["Weight"]
    write(graph, tmp_path / "graph")
    with pytest.raises(InputError, match=r"graph, .* weighted nodes"):
        list(read_graphs(tmp_path / "graph"))


def test_long_markup_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr("ablrefl_jax.formats.graphs.networkx_formats.MAX_MARKUP_LENGTH", 20)
    with pytest.raises(InputError, match="line 2: GML is read up to 20 characters"):
        read("g.gml", "graph [\nnode [ id 1 ]\n]\n")


HEADER, NO_HEADER = {"header": True}, {"header": False}


@pytest.mark.parametrize(
    ("content", "message", "layout", "edges"),
    [
        ("0,1\n0,2\n1,2\n", "line 1: .* --header or", HEADER, {(0, 2), (1, 2)}),
        ("0\t1\n0\t2\n", "line 1: .* --no-header", NO_HEADER, {(0, 1), (0, 2)}),
        ("Saved\n0,1\n0,2\n", "line 2: .* --header", HEADER, {(0, 2)}),
        (
            "0,1,2\n5,6,7\n5,8,9\n",
            "line 1: .* --header",
            HEADER | {"columns": (1, 2)},
            {(6, 7), (8, 9)},
        ),
        ("name,friend\na,b\nb,c\n", "line 1: .* --header", HEADER, {("a", "b"), ("b", "c")}),
        ("name,friend\na,b\n", "line 1", {"columns": ("friend", "name")}, {("a", "b")}),
        ("v1 v2\nv3 v4\n", "line 1: .* --no-header", NO_HEADER, {("v1", "v2"), ("v3", "v4")}),
        ("u v\nx y\n", "line 1: .* --no-header", NO_HEADER, {("u", "v"), ("x", "y")}),
        (
            "start end\nend a\n",
            "line 1: .* --no-header",
            NO_HEADER,
            {("end", "start"), ("a", "end")},
        ),
        ("Graph 1\n1 2\n", "line 1: .* --header", HEADER, {(1, 2)}),
        ("My friends\nfrom to\na b\n", "line 1: .* --header", HEADER, {("a", "b")}),
        ("3 2\n1 2\n1 3\n", "line 1: .* counts", HEADER, {(1, 2), (1, 3)}),
        ("4 4 1\n1 2\n", "line 1: .* counts", NO_HEADER, {(1, 2)}),
        ("1,7,8\n2,8,9\n", "line 1: .* --columns 2,3", {"columns": (2, 3)}, {(7, 8), (8, 9)}),
        ("1 7 8\n4 8 9\n", "line 1: .* --columns 1,2", {"columns": (1, 2)}, {(1, 7), (4, 8)}),
        ("1,a,b\n2,b,c\n", "line 1: .* --columns", {"columns": (2, 3)}, {("a", "b"), ("b", "c")}),
        ('"V1" "V2"\n"1" 5 6\n', "line 1: .* --columns", {"columns": (2, 3)}, {(5, 6)}),
        ("# id,u,v\n9,1,2\n3,1,4\n", "line 1: .* --columns", {"columns": (2, 3)}, {(1, 2), (1, 4)}),
        ("x,y,from,to\na,b,1,2\n", "line 1: .* --columns", {"columns": ("x", "y")}, {("a", "b")}),
        (
            "from,to\n#ai,bob\n",
            "line 2: .* --columns",
            {"columns": ("from", "to")},
            {("#ai", "bob")},
        ),
    ],
)
def test_an_ambiguous_table_is_refused_until_it_is_settled(read, content, message, layout, edges):
    with pytest.raises(InputError, match=message):
        read("g.txt", content)
    assert edges_of(read("g.txt", content, **layout)[0]) == edges


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("a,b\n1,2\n", {"columns": ("a", "c")}, "two of the headings a, b"),
        ("1,2\n", {"columns": (0, 1)}, "numbers from 1"),
        ("1,2\n", {"columns": (1, 3)}, "line 1: an end of this edge is missing"),
        ("1,2\n", {"columns": (1, 1)}, "two different"),
        ("a,b\n1,2\n", {"columns": "ab"}, "two different"),
        ("4 2\n1 2\n2 3\n", HEADER, "line 1: .* 3 nodes, but promises 4"),
        ("My graph\nname friend\n1 2\n", HEADER, "line 2: .* a second header"),
        ("p edge 2 1\ne 1 2\n", NO_HEADER, "read as DIMACS: .* are for edge lists"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused(read, content, layout, message):
    with pytest.raises(InputError, match=message):
        read("g.txt", content, **layout)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.txt", "\n# nothing\n", "holds no graph"),
        ("g.clq", "p edge 1000000000 1\ne 1 2\n", "line 1: 1,000,000,000 nodes are more"),
        ("g.graph", "1000000000 1\n", "line 1: 1,000,000,000 nodes are more"),
        ("g.b", b"20\np edge 1000000000 1\n", "line 2: 1,000,000,000 nodes are more"),
        ("g.g6", "~~?zekg?\n", "line 1: this graph6 line is cut short"),
        ("g.g6", "Cw\nC\n", "line 2: this graph6 line is cut short"),
        ("g.clq", "p edge 4 4\ne 1 2\ne 1 3\ne 2 3\n", "line 4: .* cut short"),
        ("half.clq", "p edge 4 4\ne 1 2\ne 1 4\n", "line 3: .* cut short"),
        ("g.clq", "p edge 4 2\ne 1 2\ne 1", "line 3: expected an edge"),
        ("g.clq", "p edge 4 1\ne 0 2\n", "line 2: '0' is not a node from 1 to 4"),
        ("g.txt", "e 1 2\ne 2 3\n", "line 1: expected a line such as 'p edge"),
        ("g.cnf", "p cnf 2 1\n1 2 0\n", "not an undirected graph"),
        ("g.clq", "p edge 2 1\nn 1 5\ne 1 2\n", "line 2: weighted nodes"),
        ("g.b", b"11\np edge 4 4\n\x00\x80", "2 rows, but promises 4"),
        ("g.graph", "4 4\n2 3\n1 3\n1 2 4\n", "line 4: .* cut short"),
        ("g.txt", "# Nodes: 4 Edges: 4\n1 2\n", "line 1: .* cut short"),
        ("g.txt", "1 2\n2 3\n3\n", "line 3: expected two nodes"),
        ("metis.txt", "4 4\n2 3 4 5\n1 3\n", "line 2: .* .graph"),
        ("g.txt", "4 2\n1 2\n2 3\n", "line 1: '4 2' may be an edge, or the counts"),
        ("g.csv", "source,target\n1,\n", "line 2: an end of this edge is missing"),
        ("g.txt", "é ü\nü ö\n".encode("latin-1"), "line 1: this is not UTF-8"),
        ("g.csv", "source,target\nid,id\n1,2\n", "line 2: .* may be a second header"),
        ("g.csv", "source,target\n1,2\n-,-\n", "line 3: an end of this edge is missing"),
        ("g.csv", "source,target\n1,2\n3,NA\n5,nan\n", "line 3: an end .* missing"),
        ("g.txt", "ann bob\nbob NULL\n", "line 2: an end of this edge is missing"),
        ("g.csv", 'source,target\n"a,b\n', "line 2: the quotes"),
        ("g.txt", "# Nodes: 6 Edges: 2\n0 1\n1 2\n", "line 1: .* 3 nodes, but promises 6"),
        ("konect", "% sym unweighted\n% 1 3 3\n1 2\n", "line 2: .* 2 nodes, but promises 3"),
        ("g.csv", "key,left,right\n7,1,2\n", "line 1: cannot tell which columns"),
        ("g.csv", "source,target\n7,1,2\n", "line 2: 3 columns, but the header has 2"),
        ("g.tsv", "1\t2\t1\n\t3\t1\n", "line 2: an end of this edge is missing"),
        ("g.csv", "0,1,1\n1,0,1\n1,1,0\n", "this is a matrix"),
        ("g.net", "*Vertices 2\n", "from Python"),
        ("g.graph", "3 2 10\n1 2\n9 1 3\n1 2\n", "line 3: weighted nodes"),
        ("g.graph", "2 1 110\n1 4 2\n1 5 1\n", "line 3: weighted nodes"),
        ("g.clq", "p edge 2 1\nn 1 -1\nn 2 -1\ne 1 2\n", "line 2: weighted nodes"),
        ("g.b", b"17\np edge 2 1\nn 1 5\n\x00\x80", "line 3: weighted nodes"),
        ("g.mtx", "1000000000 1000000000 1\n1 2\n", "line 1: 1,000,000,000 nodes are more"),
        ("g.mtx", "9 9 1000000000\n1 2\n", "line 1: .* edges are more"),
        ("g.mtx", "%%MatrixMarket matrix array real general\n99999 99999\n", "edges are more"),
        ("g.mtx", "3 4 1\n1 2\n", "line 1: an adjacency matrix is square"),
        ("g.mtx", "3 3 2\n1 2\n", "line 2: .* cut short"),
        ("g.mtx", "3 3 1\n1 2\n1 3\n", "line 3: more entries"),
        ("g.mtx", "% a\n3 3 2\n1 2\n% b\n\n4 1\n", "line 6: .* out of bounds"),
        ("g.mtx", "3 3 1\n1 2 0,5\n", "line 2: expected a matrix entry"),
        ("g.s6", ":~~?zekg?\n", "line 1: .* nodes are more"),
        ("g.gml", "graph [\n node [ id 1 ]\n", "read as GML: expected"),
        ("g.gml", "graph [ node 5 ]", "read as GML"),
        ("g.graphml", "<graphml>\n<graph>\n<node id='a'>", "read as GraphML: .* line 3"),
        ("g.graphml", "<graphml><graph><edge source='a'/></graph></graphml>", "source or target"),
        ("g.graphml", "<graphml><graph/>\n<graph/></graphml>", "line 2: a second or nested"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def write_tu(folder, files):
    with zipfile.ZipFile(folder / "T.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"T//{name}", text)
            (folder / name).write_text(text)


@pytest.mark.parametrize("name", [".", "T.zip", "T_A.txt"])
def test_a_tu_set_keeps_its_global_ids(tmp_path, name):
    write_tu(tmp_path, TU)
    found = [(graph.names, edges_of(graph)) for graph in read_graphs(tmp_path / name)]
    assert found == [([1, 2, 3], {(1, 2)}), ([4, 5], {(4, 5)})]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("1, 2\n2, 1\n4, 5\n", "cut short"),
        ("", "cut short"),
        ("1, 2\n2, 1\n4,", "line 3: expected 'u, v'"),
        ("1, 2\n1, 6\n", "line 2: .* from 1 to 5"),
        ("1, 2\n3, 4\n", "line 2: this edge joins two"),
    ],
)
def test_a_damaged_tu_set_is_refused(tmp_path, edges, message):
    write_tu(tmp_path, TU | {"T_A.txt": edges})
    with pytest.raises(InputError, match=message):
        list(read_graphs(tmp_path))


def test_the_public_benchmarks_have_their_published_sizes(shared):
    folder = shared / "data" / "graphs"
    for row in csv.DictReader((folder / "best-known.csv").read_text().splitlines()):
        (graph,) = read_graphs(folder / row["file"])
        assert (len(graph.names), graph.adjacency.nnz // 2) == (
            int(row["nodes"]),
            int(row["edges"]),
        )
    text, binary = (next(read_graphs(folder / f"dimacs/keller4.{x}")) for x in ("clq", "clq.b"))
    assert edges_of(text) == edges_of(binary)
    others = {
        "karate.graph": 78,
        "lesmis.graph": 254,
        "polblogs.graph": 16715,
        "ca-GrQc.txt": 14484,
    }
    for name, edges in others.items():
        assert next(read_graphs(folder / "other" / name)).adjacency.nnz == 2 * edges


@pytest.mark.parametrize(
    ("name", "facts"),
    [("ENZYMES", (600, 32.63, 62.14)), ("IMDB-BINARY", (1000, 19.77, 96.53))],
)
def test_the_tu_sets_have_their_published_sizes(shared, name, facts):
    sets = read_graphs(shared / f"data/graphs/tu/{name}.zip")
    sizes = [(len(graph.names), graph.adjacency.nnz / 2) for graph in sets]
    assert (len(sizes), *np.mean(sizes, 0).round(2)) == facts


def test_a_node_named_by_a_comments_mark_does_not_vanish(tmp_path):
    (tmp_path / "g.csv").write_text("source,target\n#,a\n%,b\na,b\n")
    with pytest.raises(InputError, match=r"line 2.*--columns"):
        next(read_graphs(tmp_path / "g.csv"))
    assert next(read_graphs(tmp_path / "g.csv", columns=(1, 2))).adjacency.nnz == 6
