import json

import pytest

import prereg
from prereg.errors import ProtocolError
from tests.reporting.scripted_study import write_protocol

ROWS = [[40, 3, 2, 4], [5, 38, 4, 3], [1, 2, 45, 2], [6, 1, 3, 40]]
CARD = {"judge": "ab" * 32, "counts": ROWS, "injected": ROWS}


@pytest.mark.parametrize(
    ("card", "named"),
    [
        (CARD | {"counts": [[None, 3, 2, 4], *ROWS[1:]]}, "card.counts[0][0]"),
        (CARD | {"injected": [["40", 3, 2, 4], *ROWS[1:]]}, "card.injected[0][0]"),
        (CARD | {"counts": [[40, 3, 2], *ROWS[1:]]}, "card.counts[0]"),
        (CARD | {"counts": ROWS[1:]}, "card.counts"),
        ({"judge": CARD["judge"], "counts": ROWS}, "card.injected"),
        (CARD | {"counts": [[1, 0, 0, 0], *ROWS[1:]]}, "the claim row of counts holds 1"),
        (None, "card.json does not hold an object"),
    ],
)
def test_a_damaged_card_gets_one_problem_that_names_its_place(tmp_path, card, named):
    (tmp_path / "card.json").write_text(json.dumps(card))
    judge = {"kind": "model", "model": "org/judge", "card": {"file": "card.json"}}
    with pytest.raises(ProtocolError) as caught:
        prereg.check(write_protocol(tmp_path, [{"name": "ant", "model": "org/ant"}], judge=judge))
    (problem,) = caught.value.problems
    assert named in str(problem)
