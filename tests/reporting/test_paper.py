"""What `prereg paper` writes of a study."""

import re
import shutil
from unittest.mock import patch
from xml.etree import ElementTree

import pytest
import yaml
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from reading_documents import pdf_pages, words

import prereg
from prereg import paper
from prereg.reporting.paper.latex_text import latex
from tests.golden.golden_files import FORMAT_1
from tests.replication.made_up import edit, quick_pdfs, reseal
from tests.reporting.scripted_study import run, write_protocol
from tests.scripted import SENTENCES, scripted, scripted_subjects

HOSTILE = r"}\input{/secret} $x^^5c$ 100% & #1 ~ <b>[a](b)"
ORCID = "0000-0002-1825-0097"
AUTHORS = [
    {"name": "Fírst van Authőr", "orcid": ORCID, "affiliation": "no: [1e5]"},
    "Author Name, Second",
    "Research and Development",
    HOSTILE,
]


@pytest.fixture(scope="module", autouse=True)
def no_models():
    with scripted_subjects(), quick_pdfs(), patch.dict(SENTENCES, denial=f"{HOSTILE} 海 No."):
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = run(tmp_path_factory.mktemp("study"), scripted("actor"), title=HOSTILE, authors=AUTHORS)
    prereg.register(folder, doi="10.17605/OSF.IO/AB_DE")
    return folder


@pytest.fixture(scope="module")
def written(study, tmp_path_factory):
    return paper(prereg.bundle(study).path, tmp_path_factory.mktemp("paper"))


@pytest.fixture
def locked(tmp_path):
    prereg.lock(
        write_protocol(tmp_path / "locked", scripted("actor"), sampling={"samples": 7, "temperature": 0.6})
    )
    return tmp_path / "locked"


def text(written, name):
    return (written.folder / name).read_text()


def test_each_figure_of_the_report_is_an_svg_and_a_one_page_pdf(study, written):
    figures = BeautifulSoup((study / "report" / "report.html").read_text(), "html.parser").select("figure")
    assert len(figures) == len(list(written.folder.glob("*.svg"))) > 1
    for number, figure in enumerate(figures, 1):
        labels = [each.text for each in figure.select("text")]
        svg = ElementTree.fromstring(text(written, f"figure-{number}.svg"))
        assert svg.get("viewBox").split()[2:] == [svg.get("width"), svg.get("height")]
        assert [each.text or "" for each in svg.iter("{http://www.w3.org/2000/svg}text")] == labels
        (page,) = pdf_pages((written.folder / f"figure-{number}.pdf").read_bytes())
        assert all(" ".join(label.split()) in page for label in labels)


def test_each_table_has_the_reports_number_and_its_figures(study, written):
    captions = BeautifulSoup((study / "report" / "report.html").read_text(), "html.parser").select("caption")
    assert len(captions) == len(list(written.folder.glob("table-*.tex"))) > 5
    for number, caption in enumerate(captions, 1):
        table = text(written, f"table-{number}.tex").replace(r"\allowbreak{}", "")
        assert all(each in table for each in re.findall(r"\d+\.\d+", words(caption.parent.tbody)))
        assert table.count(r"\\") >= len(caption.parent.select("tr"))


def test_the_evidence_is_marked_in_latex_and_markdown(written):
    tables = "".join(path.read_text() for path in written.folder.glob("table-*.tex"))
    assert "{[U+6D77]} No.} (" in tables
    assert re.search(r"<mark>}.* 海 No\.</mark> \(", text(written, "summary.md"))


def test_hostile_text_stays_text_in_every_file(written):
    for path in (*written.folder.glob("*.tex"), written.folder / "study.bib"):
        content = path.read_text()
        assert "/secret}" not in content and "^^" not in content
        assert content.count("{") == content.count("}")
    for name in ("summary.md", "methods.md"):
        assert not re.search(r"(?<!\\)(<b>|\[a\])", text(written, name))
    assert yaml.safe_load(text(written, "CITATION.cff"))["title"] == HOSTILE


@given(st.text(st.one_of(st.sampled_from("\\{}$&#^_~%[]*`\n"), st.characters())))
def test_latex_of_any_text_has_no_live_character_of_that_text(anything):
    escaped, depth = latex(anything), 0
    for character in escaped:
        depth += {"{": 1, "}": -1}.get(character, 0)
        assert depth >= 0 and " " <= character <= "\xff"
    assert depth == 0
    # Every command of ours opens a group of its own, or is one escaped sign.
    rest = re.sub(r"\{\\(?:[A-Za-z]+|.)|\\[#$%&_]", "", escaped)
    assert not re.search(r"[\\#$%&_^]", rest)


def test_the_citation_has_each_author_the_lock_and_the_doi(written):
    entry = text(written, "study.bib").split("\n\n")[0]
    assert entry.startswith(f"@misc{{prereg-{written.lock_id},")
    assert (
        r"{van Auth{\H{o}}r, F{\'{i}}rst and Author Name, Second and {Research and Development} and {"
        in entry
    )
    assert "doi = {10.17605/OSF.IO/AB_DE}" in entry
    cff = yaml.safe_load(text(written, "CITATION.cff"))
    assert cff["authors"][:3] == [
        {
            "family-names": "van Authőr",
            "given-names": "Fírst",
            "affiliation": "no: [1e5]",
            "orcid": f"https://orcid.org/{ORCID}",
        },
        {"family-names": "Author Name", "given-names": "Second"},
        {"name": "Research and Development"},
    ]
    assert (cff["version"], cff["doi"]) == (written.lock_id, "10.17605/OSF.IO/AB_DE")


def test_a_locked_study_gets_its_methods_and_claims_no_registration(locked, tmp_path):
    done = paper(locked, tmp_path / "paper")
    methods = " ".join(text(done, "methods.md").split())
    assert set(done.files) == {"methods.md", "study.bib", "CITATION.cff"}
    assert "gives 7 answers to each wording, at temperature 0.6" in methods
    assert done.lock_id in methods and "No public registration is attached" in methods
    assert "Test 2" not in methods and "preregistered" not in methods.lower()


def test_the_methods_own_up_to_a_late_change(study, tmp_path):
    folder = shutil.copytree(study, tmp_path / "study")
    edit(folder, lambda protocol: protocol.update(criteria={"band": 0.9}))
    prereg.amend(folder, reason="Too narrow.")
    methods = " ".join(text(paper(folder, tmp_path / "paper"), "methods.md").split())
    assert "**The lock was changed after answers existed:** the band of stability from 0.3 to" in methods
    assert "We predict, as amended" in methods


def test_a_second_call_clears_its_own_files_and_spares_edited_ones(written, locked, tmp_path):
    folder = shutil.copytree(written.folder, tmp_path / "paper")
    (folder / "table-1.tex").write_text("Mine.")
    paper(locked, folder)
    kept = {path.name for path in folder.glob("[!.]*")}
    assert kept == {"methods.md", "study.bib", "CITATION.cff", "table-1.tex"}
    (folder / "methods.md").write_text("Mine.")
    with pytest.raises(prereg.InputError, match=r"methods\.md was edited"):
        paper(locked, folder)
    assert (folder / "methods.md").read_text() == "Mine."


def test_a_studys_own_pages_are_never_used(study, written, tmp_path):
    folder = shutil.copytree(study, tmp_path / "study")
    (folder / "report" / "report.html").write_text("<figure><svg><script/></svg></figure>")
    with pytest.raises(prereg.CheckError, match="does not verify"):
        paper(folder, tmp_path / "paper")
    reseal(folder / "report")
    assert text(paper(folder, tmp_path / "paper"), "figure-1.svg") == text(written, "figure-1.svg")


def test_a_wrong_path_or_folder_is_bad_input(study, tmp_path):
    for path, output in (
        (study / "report" / "report.pdf", tmp_path),
        (tmp_path / "gone", tmp_path),
        (study, study / "report" / "paper"),
        (study, study / "protocol.json"),
    ):
        with pytest.raises(prereg.InputError):
            paper(path, output)


@pytest.mark.slow
def test_a_published_format_1_bundle_gets_its_files_too(tmp_path):
    done = paper(FORMAT_1 / "bundle.zip", tmp_path)
    assert {"figure-1.svg", "figure-1.pdf", "table-1.tex", "study.bib"} <= set(done.files)
    assert "does not show that the answers were drawn after" in " ".join(text(done, "methods.md").split())
