"""Public sets: fetched from a server on the loopback address, or found in a user's folders."""

import gzip
import hashlib
import http.server
import io
import shutil
import threading
import zipfile
from types import SimpleNamespace

import pytest
from drawing import write_idx

from ablrefl_jax import InputError, read_graphs
from ablrefl_jax.formats.images import idx
from ablrefl_jax.formats.images.idx import read_mnist
from ablrefl_jax.formats.images.symbol_sets import read_symbols

LABELS = "train-labels-idx1-ubyte"


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Answers each request with the next of its `replies`: the contents, or a status."""
    state = SimpleNamespace(replies=[], asked=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            reply = state.replies.pop(0)
            self.send_response(reply if isinstance(reply, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(reply, int) else reply)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{running.server_port}/"
        monkeypatch.setenv("ABLREFL_TU_URL", state.url)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.chdir(tmp_path)
        yield state
        running.shutdown()


def tu_archive():
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        archive.writestr("T_A.txt", "1, 2\n2, 1\n")
        archive.writestr("T_graph_indicator.txt", "1\n1\n")
    return contents.getvalue()


def test_a_failed_download_is_tried_again_and_then_cached(server):
    server.replies = [503, tu_archive()[:50], tu_archive()]
    assert [next(read_graphs("ENZYMES")).names for _ in range(2)] == [[1, 2]] * 2
    assert server.asked == ["/ENZYMES.zip"] * 3


def test_a_damaged_download_is_never_cached(server, cache):
    server.replies = [b"<html>Log in</html>", 404, tu_archive().replace(b"1, 2", b"1, 1")]
    with pytest.raises(InputError, match=r"cannot download .* Save it as"):
        list(read_graphs("ENZYMES"))
    assert not list((cache / "tu").iterdir())


def test_the_public_copy_must_be_mnist_itself(server, cache, tmp_path, monkeypatch):
    monkeypatch.delenv("ABLREFL_MNIST_URL", raising=False)
    monkeypatch.setattr(idx, "_URL", server.url)
    images = write_idx(tmp_path / "other") / "train-images-idx3-ubyte"
    server.replies = [gzip.compress(images.read_bytes())] * 3
    with pytest.raises(InputError, match="another file"):
        read_mnist(None)
    assert not list((cache / "mnist").iterdir())


def test_the_checksums_are_those_of_mnist(shared):
    for name, expected in idx._SHA256.items():
        contents = gzip.decompress((shared / "data/images/mnist" / f"{name}.gz").read_bytes())
        assert hashlib.sha256(contents).hexdigest() == expected


def test_a_mirror_may_be_a_folder_on_this_machine(tmp_path, monkeypatch):
    folder = write_idx(tmp_path / "my mirror")
    expected = read_mnist(folder).symbols.tolist()
    for path in list(folder.iterdir()):
        path.with_suffix(".gz").write_bytes(gzip.compress(path.read_bytes()))
    monkeypatch.setenv("ABLREFL_MNIST_URL", folder.as_uri())
    assert read_mnist(None).symbols.tolist() == expected


def write_sets(root, *homes):
    """The last set has the labels 0, 1, 2, ..., and the others have them backwards."""
    for home in homes:
        (root / home).mkdir(parents=True)
        labels = write_idx(root / home) / LABELS
        if home != homes[-1]:
            labels.write_bytes(labels.read_bytes()[:8] + labels.read_bytes()[8:][::-1])


def test_mnist_is_told_from_the_sets_beside_it(tmp_path):
    write_sets(tmp_path, "FashionMNIST/raw", "KMNIST/raw", "MNIST/raw")
    assert read_mnist(tmp_path).symbols[0] == 0
    assert read_symbols(str(tmp_path), "0123456789", False).symbols[0] == 0
    assert read_mnist(tmp_path / "FashionMNIST").symbols[0] == 9
    (tmp_path / "MNIST/raw" / LABELS).unlink()
    with pytest.raises(InputError, match=f"raw has no {LABELS}"):
        read_mnist(tmp_path)


def test_sets_that_cannot_be_told_apart_are_refused(tmp_path):
    write_sets(tmp_path, "clothes", "digits")
    with pytest.raises(InputError, match=r"several sets .*clothes, digits"):
        read_mnist(tmp_path)


def test_each_file_may_lie_in_a_folder_of_its_name(tmp_path):
    for path in write_idx(tmp_path / "flat").iterdir():
        (tmp_path / "kaggle" / path.name).mkdir(parents=True)
        shutil.copy(path, tmp_path / "kaggle" / path.name / path.name.replace("-idx", ".idx"))
    assert read_mnist(tmp_path / "kaggle").symbols[0] == 0
