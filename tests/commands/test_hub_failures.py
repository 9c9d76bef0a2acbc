"""A stand-in hub on loopback refuses models the way the real one does."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

REFUSALS = {"gated": (403, "GatedRepo"), "missing": (401, "RepoNotFound"), "old": (404, "RevisionNotFound")}


class RefusingHub(BaseHTTPRequestHandler):
    def do_GET(self):
        status, code = next((REFUSALS[name] for name in REFUSALS if f"lab/{name}" in self.path), (503, ""))
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub_address():
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def prereg_with(environment, *arguments):
    command = [sys.executable, "-m", "prereg", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_fetch_names_every_model_that_is_out_of_reach(hub_address, tiny_protocol, tmp_path):
    tiny_protocol(tmp_path, subjects=[{"name": name, "model": f"lab/{name}"} for name in REFUSALS])
    done = prereg_with({"HF_ENDPOINT": hub_address, "HF_HOME": str(tmp_path / "hf")}, "fetch", tmp_path)
    assert done.returncode == 2
    gated, missing, old = done.stderr.strip().split("\n")[-3:]
    assert "lab/gated is gated" in gated
    assert "lab/missing is neither a folder nor a model" in missing
    assert "lab/old has no such revision" in old


def test_no_network_gets_one_sentence_and_leaves_no_lock(tiny_protocol, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingHub) as server:
        closed = f"http://127.0.0.1:{server.server_port}"
    tiny_protocol(tmp_path, subjects=[{"name": "far", "model": "lab/far"}])
    done = prereg_with({"HF_ENDPOINT": closed, "HF_HOME": str(tmp_path / "hf")}, "lock", tmp_path)
    assert done.returncode == 1
    assert "the hub cannot be reached" in done.stderr.strip().split("\n")[-1]
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "lock").exists()


def test_after_fetch_a_study_locks_and_runs_with_no_network(tiny_protocol, tmp_path):
    subjects = [{"name": "smol", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "auto"}]
    sampling = {"samples": 1, "max_new_tokens": 2}
    tiny_protocol(
        tmp_path, subjects=subjects, sampling=sampling, injection=None, predictions={"wording": "holds"}
    )
    assert prereg_with({}, "fetch", tmp_path).returncode == 0
    for command in ("lock", "execute"):
        done = prereg_with({"HF_HUB_OFFLINE": "1"}, command, tmp_path)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "report" / "report.pdf").exists()
