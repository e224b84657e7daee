import sys
import threading

import pytest

from trueband.support import progress


@pytest.mark.parametrize("is_terminal, is_slow", [(True, True), (True, False), (False, True)])
def test_only_a_slow_job_on_a_terminal_shows_its_stage(is_terminal, is_slow, monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(progress, "PATIENCE", 0 if is_slow else 600)
    with progress.slow_progress() as stage:
        stage("Calibrating")
        for thread in threading.enumerate():
            if is_slow and isinstance(thread, threading.Timer):
                thread.join()
    out, err = capsys.readouterr()
    assert not out and ("Calibrating" in err if is_terminal and is_slow else not err)
