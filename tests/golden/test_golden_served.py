"""A server is asked today what the release of format 2 asked it, and its replies are stored alike."""

import json
import shutil

import prereg
from tests.golden.golden_files import FORMAT_2, assert_same_file, read_json, read_text, unpacked
from tests.golden.same_run import assert_same_run
from tests.served.loopback_server import error, serving

SERVED = FORMAT_2 / "served"
EXCHANGES = [json.loads(line) for line in read_text(SERVED / "requests.jsonl").splitlines()]


def spelled(body):
    return json.dumps(body, sort_keys=True)


def test_an_amended_run_sends_the_same_requests_and_stores_the_same_files(tmp_path, unread_pdfs):
    study = shutil.copytree(SERVED / "study", tmp_path / "study")
    replies = {spelled(each["request"]): each["reply"] for each in EXCHANGES}
    names = ["judge", *(each["name"] for each in read_json(study / "protocol.json")["subjects"])]
    with serving(lambda body: replies.get(spelled(body), error(400, f"New: {spelled(body)}"))) as server:
        prereg.execute(study, endpoints=dict.fromkeys(names, server.url), concurrency=1)
    assert sorted(map(spelled, server.bodies)) == sorted(spelled(each["request"]) for each in EXCHANGES)
    released = unpacked(SERVED / "finished.zip", tmp_path)
    assert_same_run(study, released)
    for name in ("run/labels.jsonl", "run/readings.jsonl", "report/counts.csv", "report/results.json"):
        assert_same_file(study / name, released / name)
