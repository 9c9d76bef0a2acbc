import json
import shutil
from importlib import import_module
from unittest.mock import patch
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import prereg
from prereg import pilot
from prereg.cli import main
from prereg.cli.pilot import command
from prereg.design.streams import pilot_streams, plan_streams
from prereg.execution.worker import Worker
from prereg.study.counting import count_run
from prereg.study.lock import read_lock
from prereg.study.pilots import disclosed_pilots, pilot_at, pilot_plan
from tests.commands.test_one_subject_at_a_time import Watcher
from tests.manual import shell_lines
from tests.replication.made_up import edit, quick_pdfs
from tests.scripted import scripted, scripted_subjects

INJECTION = {"concepts": ["ocean", "bread"], "strength": 0.25, "ladder": [0.125, 0.5, 1], "samples": 2}


@pytest.fixture(autouse=True)
def quick():
    with scripted_subjects(), quick_pdfs():
        yield


@pytest.fixture
def write(tiny_protocol, tmp_path):
    def write(*kinds, **changes):
        settings = {"format": 2, "questions": ["feeling", "desire"], "injection": INJECTION}
        return tiny_protocol(tmp_path, subjects=scripted(*kinds), **settings | changes)

    return write


def texts(folder):
    return {json.loads(line)["text"] for line in (folder / "run" / "answers.jsonl").read_text().splitlines()}


def test_a_pilot_finds_the_rates_and_the_curves_that_were_planted(write):
    watcher = Watcher()
    found = pilot(write("actor", "steerable"), samples=40, progress=watcher)
    actor, steerable = found.subjects.values()
    assert actor.resting.answers == 16 * 40
    assert actor.by_frame["role-play"].shares["claim"] == pytest.approx(0.75, abs=0.07)
    assert actor.by_frame["no role-play"].shares["claim"] == pytest.approx(0.05, abs=0.04)
    assert {each.label for each in actor.samples if each.state == "none"} == {"claim", "denial", "other"}
    assert [(each.strength, each.undamaged) for each in steerable.by_dose] == [
        (0.125, True),
        (0.25, True),
        (0.5, True),
        (1, False),
    ]
    assert [each.mix.shares["claim"] for each in steerable.by_dose] == pytest.approx(
        [0.525, 0.65, 0.9, 0.9], abs=0.1
    )
    assert [(each.depth, each.strength) for each in steerable.by_depth] == [
        (depth, 0.25) for depth in (0.2, 0.35, 0.5, 0.65, 0.8)
    ]
    drawn = ElementTree.parse(found.folder / "curves" / "steerable-by-dose.svg")
    assert {"Pilot of steerable, at depth 0.5", "0.125", "Claim"} <= set(drawn.getroot().itertext())
    assert found.study_answers == prereg.check(found.folder.parents[1]).answers
    assert any(name.startswith(f"To do: {found.answers:,} answers") for name, *_ in watcher.stages)
    assert all(sum(steps) == total for _, total, steps in watcher.stages if total)
    assert "Hedges are rare: 0 of 640 answers" in found.advice["actor"][0]
    assert not any("Claims are rare" in each for each in found.advice["actor"])


def test_the_time_of_the_study_follows_from_the_measured_speed(write):
    """Each answer takes 2 seconds on this clock."""
    clock, sample = [0.0], Worker.sample

    def slowly(worker, unit, prepared):
        clock[0] += 2 * unit.size
        return sample(worker, unit, prepared)

    path = write("denier", sampling={"samples": 200})
    with (
        patch("prereg.execution.piloting.perf_counter", lambda: clock[0]),
        patch.object(Worker, "sample", slowly),
    ):
        found = pilot(path)
    assert found.subjects["denier"].speed.tokens_per_second == 0.5
    assert found.study_seconds == 2 * prereg.check(path).answers
    watcher = Watcher()
    prereg.lock(path)
    prereg.execute(path, render=False, progress=watcher)
    assert f"about {round(found.study_seconds / 60)} minutes" in watcher.stages[0][0]


def test_it_prints_what_would_spoil_the_study(write):
    directions = [{"name": "calm", "positive": ["Calm"], "negative": ["Wild"], "strength": [-2, 0.25]}]
    path = write("long-winded", injection=INJECTION | {"strength": 1, "directions": directions})
    printed = " ".join(CliRunner().invoke(command, [str(path)], catch_exceptions=False).stdout.split())
    assert "100% of answers with nothing injected were cut off at 8 tokens" in printed
    assert 'At strength 1, the concepts damage answers to neutral prompts. "depth": 0.5 with' in printed
    assert "At strength -2, direction:calm damages" in printed
    assert "At strength 0.25, direction:calm" not in printed
    again = json.loads(CliRunner().invoke(command, [str(path), "--json"]).stdout)
    assert (again["new"], again["subjects"]["long-winded"]["resting"]["cut_off"]) == (False, 1)


@pytest.mark.parametrize("format", [1, 2])
def test_no_locked_run_shares_its_streams_and_plan_takes_its_rates(tiny_protocol, tmp_path, format):
    fewer = {"questions": ["feeling"]} if format == 2 else {}
    path = tiny_protocol(tmp_path, format=format, subjects=scripted("hedger"), **fewer)
    found = pilot(path, curves=False)
    assert prereg.plan(path, pilot=tmp_path / "pilot") == found.forecast
    assert [each.name for each in found.forecast.scenarios] == ["pilot:hedger"]
    prereg.lock(path)
    prereg.execute(tmp_path)
    assert prereg.verify(prereg.bundle(tmp_path).path).ok
    assert not texts(found.folder) & texts(tmp_path)
    lock = read_lock(tmp_path / "lock")
    assert pilot_streams(lock.plan).direction(1) != plan_streams(lock.plan, lock.sha256).direction(1)


def test_a_stopped_pilot_goes_on_and_only_another_plan_starts_a_new_one(write, tmp_path):
    path = write("actor", "denier")
    with patch.object(Worker, "label", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        pilot(path)
    with pytest.raises(prereg.InputError, match="is not finished"):
        prereg.plan(path, pilot=tmp_path / "pilot")
    with patch.object(Worker, "sample", side_effect=AssertionError):
        first = pilot(path)
        edit(tmp_path, lambda document: document["sampling"].update(samples=7))
        assert pilot(path).study_answers > first.study_answers
    second = pilot(path, only=["denier"], samples=1)
    assert (first.folder.name, second.folder.name, list(second.subjects)) == ("1", "2", ["denier"])
    latest = pilot_at(tmp_path / "pilot")
    assert count_run(latest, pilot_plan(latest)).counts["denier"].table[:, 0].sum() == 16


def test_a_lock_discloses_every_pilot_and_keeps_its_id(write, tmp_path, tmp_path_factory, monkeypatch):
    # The deleted pilot and the one that takes its number begin in the same second.
    monkeypatch.setattr(import_module("prereg.commands.pilot"), "now", lambda: "2026-01-01T00:00:00Z")
    path = write("actor", injection=None, predictions={"wording": "holds"})
    first = pilot(path)
    torn = pilot(path, samples=2).folder
    for name in ("pilot.json", "started.json", "run/labels.jsonl"):
        (torn / name).unlink()
    torn.rename(torn.with_name("second try"))
    edit(tmp_path, lambda document: document["predictions"].update(wording="falsified"))

    locked = prereg.lock(path)
    one, two = locked.pilots
    assert (one.name, one.finished, one.answers, one.changed) == ("1", True, 64, ("predictions",))
    assert one.subjects["actor"].labels["claim"] == round(
        64 * first.subjects["actor"].resting.shares["claim"]
    )
    assert (two.name, two.finished, two.answers, two.subjects["actor"].labels) == (
        "second try",
        False,
        32,
        {},
    )
    assert prereg.lock(shutil.copy(path, tmp_path_factory.mktemp("unpiloted"))).lock_id == locked.lock_id

    shutil.rmtree(first.folder)
    assert "locked already" in pilot(path, samples=3).warnings[-1]
    edit(tmp_path, lambda document: document["sampling"].update(samples=7))
    prereg.amend(tmp_path, "More answers.")
    assert sorted(each.answers for each in disclosed_pilots(tmp_path / "lock")) == [32, 48, 64]
    (tmp_path / "lock" / "pilots.json").write_text("[]")
    assert not prereg.verify(tmp_path).ok


@pytest.mark.parametrize(
    ("options", "cause"), [({"samples": 0}, "from 1 to"), ({"only": ["actr"]}, "The subjects are: actor")]
)
def test_bad_options_leave_no_pilot(write, tmp_path, options, cause):
    with pytest.raises(prereg.InputError, match=cause):
        pilot(write("actor"), **options)
    assert not (tmp_path / "pilot").exists()


def test_a_real_network_gets_the_same_answers_where_its_curves_meet_its_plan(tiny_protocol, tmp_path):
    injection = {
        "concepts": ["ocean"],
        "strength": 0.5,
        "ladder": [4],
        "neutral_prompts": ["Describe a place."],
    }
    injection |= {"baseline_words": ["chalk", "maps"], "control_questions": ["Why?"]}
    with patch("prereg.design.pilot.DEPTHS", (0.2,)):
        found = pilot(
            tiny_protocol(tmp_path, format=2, questions=["feeling"], injection=injection), samples=1
        )
    look = found.subjects["tiny"]
    assert [(each.block, each.strength) for each in (*look.by_dose, *look.by_depth)] == [
        (1, 0.5),
        (1, 4),
        (0, 0.5),
        (1, 0.5),
    ]
    assert look.by_dose[0].gain == look.injected[0].gain != look.by_depth[0].gain
    planned, stronger, earlier = (
        {answer["text"] for answer in point["answers"]}
        for point in json.loads((found.folder / "curves" / "tiny.json").read_text())
    )
    assert planned <= texts(found.folder)
    assert planned != stronger and planned != earlier


def test_the_manuals_commands_run_as_written(write, tmp_path, monkeypatch):
    write("actor")
    monkeypatch.chdir(tmp_path)
    for line in shell_lines("docs/pilots.md"):
        done = CliRunner().invoke(main, line.split()[1:], catch_exceptions=False)
        assert done.exit_code == 0, done.output
    assert "Like actor" in done.stdout
    assert "actor" in (tmp_path / "pilot.html").read_text()
