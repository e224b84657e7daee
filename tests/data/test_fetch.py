import hashlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest

from trueband.data import downloads


@pytest.fixture
def faults():
    """How the server answers the next requests: with a status, with nothing, or with half of the file."""
    return []


@pytest.fixture
def served(tmp_path_factory, monkeypatch, faults):
    """A folder on a loopback server, which stands in for every real address."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not faults:
                super().do_GET()
            elif (fault := faults.pop(0)) == "half":
                with self.send_head() as file:
                    self.wfile.write(file.read(2))
            elif fault != "nothing":
                self.send_error(fault)

        def log_message(self, *arguments):
            pass

    folder = tmp_path_factory.mktemp("served")
    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url, listed = f"http://127.0.0.1:{server.server_port}", []
    for name in ("one", "two"):
        (folder / f"{name}.csv").write_text(name)
        listed.append(
            downloads.Download(f"{name}.csv", url, hashlib.sha256(name.encode()).hexdigest(), (name,))
        )
    monkeypatch.setattr(downloads, "DOWNLOADS", listed)
    monkeypatch.setattr(downloads, "RETRY_PAUSES", (0, 0, 0), raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def kept():
    return {path.name: path.read_text() for path in Path("datasets").iterdir()}


def test_files_are_downloaded_once_and_a_damaged_one_again(cli, served):
    assert cli("fetch").code == 0
    Path("datasets/two.csv").write_text("cut")
    assert cli("fetch").out.splitlines() == ["datasets/one.csv: already here", "datasets/two.csv: fetched"]
    assert kept() == {"one.csv": "one", "two.csv": "two"}


def test_a_named_file_is_copied_from_a_folder(cli, served):
    assert cli("fetch", "TWO", "--from", served).code == 0
    assert kept() == {"two.csv": "two"}


@pytest.mark.parametrize("copying", [False, True])
@pytest.mark.parametrize("fault", ["altered", "absent"])
def test_a_bad_file_leaves_nothing_and_the_others_still_arrive(cli, served, copying, fault):
    (served / "one.csv").write_text("other") if fault == "altered" else (served / "one.csv").unlink()
    done = cli("fetch", *(["--from", served] if copying else []))
    assert done.code != 0
    assert ("SHA-256" if fault == "altered" else "one.csv") in done.err
    assert kept() == {"two.csv": "two"}


@pytest.mark.parametrize("passing", [[503, 429, 500], ["nothing", "half", 408]])
def test_a_passing_fault_is_retried(cli, served, faults, passing):
    faults += passing
    assert cli("fetch", "one").code == 0
    assert kept() == {"one.csv": "one"}


@pytest.mark.parametrize(
    ("fault", "tries", "named"),
    [(503, 4, "HTTP 503 Service Unavailable"), (404, 1, "HTTP 404 Not Found"), ("nothing", 4, "Connection")],
)
def test_a_download_that_gives_up_names_the_status(cli, served, faults, fault, tries, named):
    faults += [fault] * 9
    done = cli("fetch", "one")
    assert done.code == 1 and named in done.err
    assert 9 - len(faults) == tries and not kept()


def test_an_unknown_name_gets_the_nearest(cli, served):
    assert "Did you mean 'two'" in cli("fetch", "twoo").err
