import functools

import pytest

from prereg.commands import label

builtin_judge = functools.cache(label.open_judge)


@pytest.fixture(autouse=True)
def judge_opened_once(monkeypatch):
    """The real judge, without loading it again for every call."""
    monkeypatch.setattr(label, "open_judge", lambda *_, **__: builtin_judge())
