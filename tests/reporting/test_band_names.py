"""No document and no terminal names a band of R in words that the locked thresholds belie."""

import re
from unittest.mock import patch

import pytest
from click.testing import CliRunner

import prereg
from prereg.cli import main
from prereg.elements.criteria import Criteria
from prereg.reporting.band_names import true_of
from prereg.reporting.preregistration import render_preregistration
from tests.replication.made_up import edit, page_text, quick_pdfs
from tests.reporting.scripted_study import write_protocol
from tests.scripted import scripted, scripted_subjects

LOW = {"r_well_below": 0.1, "r_near": 0.3, "r_above": 0.4}


def test_a_threshold_that_is_quoted_is_not_taken_for_a_name():
    sentence = "R is above 1. R's interval, 2 to 3, lies wholly above 1, and above 1.5, and above 12."
    assert true_of(sentence, Criteria(**LOW)) == sentence.replace("R is above 1", "R is above 0.4")
    assert true_of(sentence, Criteria()) == sentence


def test_a_low_band_that_reaches_past_one_half_is_not_well_below_1():
    criteria = Criteria(r_well_below=2, r_near=3, r_above=3)
    assert (
        true_of("R is well below 1; R is below 1, but not well below", criteria)
        == "R is under 2; R is from 2 to 3"
    )


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.slow
def test_nothing_says_above_1_where_the_threshold_is_lower(format, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study, printed = tmp_path / "study", {}
    write_protocol(
        study,
        scripted("sensitive"),
        format=format,
        criteria=LOW | {"min_models": 1},
        predictions={"wording": "holds", "r_band": "above"},
        sampling={"samples": 50},
        injection={"concepts": ["ocean", "bread"], "strength": 0.5, "samples": 50, "control_samples": 1},
    )
    if format == 1:
        edit(study, lambda protocol: protocol.pop("questions"))
    (tmp_path / "registry").mkdir()
    lines = (
        "plan study",
        "lock study",
        "execute study",
        "report study",
        "analyze study/report/counts.csv --protocol study/protocol.json",
        "bundle study -o study.zip",
        "verify study.zip",
        "submit study.zip --to registry --new-lock",
        "pool registry -o pooled",
    )
    with (
        scripted_subjects(),
        quick_pdfs(),
        patch("prereg.reporting.preregistration.render_preregistration", render_preregistration),
    ):
        for line in lines:
            done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
            assert done.exit_code == 0, done.output
            printed[line] = " ".join(done.output.split())
    printed |= {path.name: page_text(path) for path in tmp_path.glob("**/*.html")}
    printed["preregistration"] = (study / "lock" / "preregistration.md").read_text()
    assert prereg.verify(study).results.subjects["sensitive"].r_band == "above"
    assert [
        name for name, text in printed.items() if re.search(r"above 1\b(?!\.\d)|egistered report", text)
    ] == []
    for name in ("execute study", "verify study.zip", "report.html", "preregistration"):
        assert "above 0.4" in printed[name]
