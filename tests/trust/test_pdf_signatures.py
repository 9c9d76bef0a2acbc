import asyncio
import subprocess
from io import BytesIO

import pytest
import weasyprint

from prereg.errors import CheckError
from prereg.trust.keys import new_signer
from prereg.trust.pdf import check_pdf, sign_pdf

ATTACHED = {"results.json": b'{"a": 1}', "lock.json.sig": bytes(range(256))}


@pytest.fixture(scope="module")
def plain():
    files = [weasyprint.Attachment(string=content, name=name) for name, content in ATTACHED.items()]
    return weasyprint.HTML(string="<p>A page").write_pdf(pdf_variant="pdf/a-3b", attachments=files)


@pytest.fixture
def signed(plain, signer, tmp_path):
    path = tmp_path / "report.pdf"
    path.write_bytes(sign_pdf(plain, signer))
    return path


def test_pdfsig_and_the_kit_accept_a_signed_pdf(signed, signer):
    text = subprocess.run(["pdfsig", signed], capture_output=True, text=True).stdout
    assert "Signature is Valid" in text and "Total document signed" in text
    found = check_pdf(signed)
    assert (found.fingerprint, found.attachments) == (signer.fingerprint, ATTACHED)


def test_a_changed_byte_fails_also_inside_the_signatures_own_gap(signed, capfd):
    original = signed.read_bytes()
    gap = original.index(b"/Contents <30") + 10
    for position in [*range(0, len(original), 397), *range(gap, gap + 120, 3), *range(gap, gap + 1700, 41)]:
        changed = bytearray(original)
        changed[position] = ord("2") if original[position] == ord("1") else ord("1")
        signed.write_bytes(changed)
        with pytest.raises(CheckError):
            check_pdf(signed)
    assert capfd.readouterr().err == ""


def test_an_appended_revision_fails(signed):
    from pyhanko.pdf_utils.generic import TextStringObject
    from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter

    writer = IncrementalPdfFileWriter(BytesIO(signed.read_bytes()))
    writer.root["/Lang"] = TextStringObject("fr")
    writer.update_root()
    with signed.open("wb") as stream:
        writer.write(stream)
    with pytest.raises(CheckError, match="added to"):
        check_pdf(signed)


def test_an_unsigned_or_cut_pdf_says_so(plain, signed):
    signed.write_bytes(signed.read_bytes()[:3000])
    with pytest.raises(CheckError, match="damaged"):
        check_pdf(signed)
    signed.write_bytes(plain)
    with pytest.raises(CheckError, match="no signature"):
        check_pdf(signed)


def test_signing_and_checking_work_inside_a_running_event_loop(plain, tmp_path):
    signer = new_signer()

    async def notebook_cell():
        (tmp_path / "a.pdf").write_bytes(sign_pdf(plain, signer))
        return check_pdf(tmp_path / "a.pdf")

    assert asyncio.run(notebook_cell()).fingerprint == signer.fingerprint
