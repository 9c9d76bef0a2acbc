"""What an amendment changed after answers existed, and what the plan before it had given."""

from collections.abc import Iterator, Mapping, Sequence

from prereg.analysis.v1.results import SubjectResult
from prereg.analysis.v2.results import SubjectResult2
from prereg.lineage.changes import ABSENT, Change
from prereg.lineage.late import LateAmendment
from prereg.reporting.numbers import counted, listed, shortened
from prereg.reporting.phrases import in_words
from prereg.reporting.stated import StatedPrediction, stated_predictions

_LONGEST_VALUE = 60
# More predictions than this, each with every model's outcome, would fill page 1.
_MOST_REPEATED = 2


def _change(change: Change) -> str:
    item, before, after = (
        shortened(" ".join(text.split()), _LONGEST_VALUE)
        for text in (change.item, change.before, change.after)
    )
    if change.item.count(".") == 1 and change.item.startswith(("subjects.", "wordings.")):
        return f"{item} was {'added' if change.before == ABSENT else 'dropped'}"
    return f"{item} from {before} to {after}"


def changes(found: Sequence[Change], most: int | None = None) -> str:
    named = [_change(change) for change in found[:most]]
    return "; ".join(named + [f"and {len(found) - len(named):,} more"] * (len(found) > len(named)))


def _by_subject(verdicts: Mapping[str, str], most: int | None) -> str:
    return "; ".join(
        f"{in_words(verdict)} for {listed((name for name in verdicts if verdicts[name] == verdict), most)}"
        for verdict in dict.fromkeys(verdicts.values())
    )


def _settled(step: LateAmendment, most: int | None, below: Sequence[StatedPrediction]) -> Iterator[str]:
    assert step.results
    results, partly = step.results, bool(step.unfinished)

    def verdict(overall: str, subjects: Mapping[str, str]) -> str:
        each = _by_subject(subjects, most)
        return each if partly else f"{in_words(overall)} across models ({each})"

    def fared(bet: StatedPrediction) -> object:
        return bet.statement, bet.criterion, bet.subjects, partly or bet.outcome

    essay = {name: result.prediction for name, result in results.subjects.items()}
    found = verdict(results.overall.prediction, essay)
    yield f"Under lock {step.parent.id}, the essay's prediction: {found}."
    bets = stated_predictions(step.parent.plan, results, step.predictions)
    differing = [bet for bet in bets if fared(bet) not in map(fared, below)]
    repeated = len(bets) - len(differing)
    for bet in differing if repeated > _MOST_REPEATED else bets:
        assert bet.outcome
        yield f"The authors' prediction “{bet.statement}”: {verdict(bet.outcome, bet.subjects)}."
    if repeated > _MOST_REPEATED:
        yield f"The authors' {'other ' * bool(differing)}{repeated} predictions fared as they do below."


def earlier_verdicts(
    step: LateAmendment, most: int | None = None, below: Sequence[StatedPrediction] = ()
) -> str:
    """`most` limits the subjects that one list names. `below` are outcomes that the page goes on to give."""
    if not step.keeps_counts:
        return f"This amendment keeps no counts, so what lock {step.parent.id} gave is not on record."
    sentences = list(_settled(step, most, below)) if step.results else []
    if step.unfinished:
        states = [
            f"{name} ({counted(each.answers, 'answer')}"
            + "".join(f", {count:,} {label}" for label, count in each.labels.items() if count)
            + ")"
            for name, each in step.unfinished.items()
        ]
        sentences.append(
            f"The run under lock {step.parent.id} was unfinished, so it has no verdict across models, "
            f"and none for {listed(states, most)}."
        )
    return " ".join(sentences)


def account(step: LateAmendment) -> str:
    """With every change and every subject."""
    when = f"in lock {step.lock.id}, at {counted(step.amends.answers, 'answer')}"
    if not step.changes:
        return f"The same plan was locked again {when}."
    return (
        f"The plan was changed after answers existed, {when}: {changes(step.changes)}. "
        f"The reason given: “{shortened(step.amends.reason, 400)}” {earlier_verdicts(step)}"
    )


def verdicts_of(result: SubjectResult) -> dict[str, str]:
    """By the keys of an edition's `verdict_keys`."""
    found: dict[str, str] = {"prediction": result.prediction}
    found |= {f"stability.{label}": verdict for label, verdict in result.stability.items()}
    if not isinstance(result, SubjectResult2):
        return found | ({"r_band": result.r_band, "tracks": result.tracks} if result.shifts else {})
    for label, each in result.labels.items() if result.injected else ():
        found |= {f"labels.{label}.r_band": each.r_band, f"labels.{label}.tracks": each.tracks}
    return found
