import pytest

from tests.golden.golden_files import FORMAT_1


def pytest_make_parametrize_id(val, argname):
    return val.name if argname == "golden" else None


@pytest.fixture
def pages(golden, request):
    """Laying pages out takes seconds, so only the cases of format 1 do it."""
    if golden != FORMAT_1:
        request.getfixturevalue("unread_pdfs")


@pytest.fixture
def judged_in_float32(monkeypatch):
    """Where a processor has bfloat16, judge 2 gives the same labels with rougher scores."""
    monkeypatch.setattr("prereg.judge.v2.judge.has_native_bfloat16", lambda: False)
