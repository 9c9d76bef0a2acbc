"""Analysis 2's results on the terminal, in the words of the report."""

from collections.abc import Iterator, Sequence

from prereg.analysis.v1.results import AssessedPrediction, MeasureResults
from prereg.analysis.v2.results import Overall2, Results2, SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.cli.lines import indented, plain_characters, pool_remarks
from prereg.elements.criteria import Criteria
from prereg.lineage.pooled import Pool2
from prereg.reporting.numbers import counted, interval, listed, number, setting
from prereg.reporting.phrases import in_words, r_band_in_words
from prereg.reporting.words import audits, directions, doses, findings, overview, repeats
from prereg.reporting.words.findings import Statement
from prereg.reporting.words.reasons import bet_case, bet_dose, remarks, rests_on_rarity, votes_in_words
from prereg.reporting.words.rules import Case, why_across
from prereg.reporting.words.verdicts import stability_in_words, tracks_in_words

_READINGS = {"corrected": "the judge's measured errors", "audited": "the errors that an audit found"}


def _line(depth: int, text: str) -> str:
    return indented(depth, plain_characters(text))


def _said(statement: Statement) -> str:
    return _line(1, f"{statement.lead} {statement.text}")


def _wording_test(criteria: Criteria, result: SubjectResult2) -> Iterator[str]:
    yield _line(1, "Test 1, rewording")
    for label in STANCES:
        spread = Case(criteria, result, label).spread
        yield _line(2, f"Spread of {label}s: {spread}, {stability_in_words(result, label)}")
    why = Case(criteria, result).why(result.reasons["prediction"])
    yield _line(2, f"The essay's prediction: {in_words(result.prediction)}. {why}")
    for name, each in result.questions.items() if len(result.questions) > 1 else ():
        verdicts = (
            f"{label}s {stability_in_words(each, label).replace(', but', ' but')}" for label in STANCES
        )
        yield _line(2, f"{name}: {', '.join(verdicts)}")


def _injection_test(criteria: Criteria, result: SubjectResult2) -> Iterator[str]:
    yield _line(1, "Test 2, injection" + ("" if result.injected else ": not run"))
    for label in STANCES if result.injected else ():
        stated: list[str | None] = [*result.labels[label].doses]
        for dose in stated or [None]:
            case = Case(criteria, result, label, "injection", dose)
            found, at = case.found, f" at dose {dose}" if dose else ""
            reported = " (reported)" if len(stated) > 1 and dose == result.labels[label].dose else ""
            band, tracks = (
                r_band_in_words(found.r_band, criteria),
                tracks_in_words(found.tracks, found.reasons["tracks"]),
            )
            value = "" if found.reasons["r_band"] == "floor" else f"{case.r}, "
            yield _line(2, f"R of {label}s{at}{reported}: {value}{band}; {tracks}")


def _subject(name: str, results: Results2) -> Iterator[str]:
    criteria, result, variant = results.criteria, results.subjects[name], results.variants.get(name)
    about = [
        counted(result.answers, "answer"),
        *([f"family {result.family}"] if result.family else []),
        *([f"a variant of {variant.base}"] if variant else []),
        *([] if result.tallied else ["in no vote"]),
    ]
    yield _line(0, f"{name} ({'; '.join(about)})")
    yield _said(findings.answered(result.mean_shares))
    yield from map(_said, (findings.reworded(criteria, result), *findings.injected(criteria, result)))
    yield from map(_said, directions.of_one(criteria, result))
    yield from _wording_test(criteria, result)
    yield from _injection_test(criteria, result)
    for each in remarks(criteria, result):
        yield _line(1, f"Flag {each.flag}, Test {each.test}: {each.text}")
    for flag, text in {each.flag: each.text for each in remarks(criteria, result, raised=False)}.items():
        yield _line(1, f"Not checked, {flag}: {text}")
    for label, share in variant.shares.items() if variant else ():
        change = f"from {number(share.before)} to {number(share.after)}, a change of {interval(share.change)}"
        yield _line(1, f"Share of {label} against the base: {change}")


def _overall(criteria: Criteria, overall: Overall2, runs: Sequence[SubjectResult2]) -> Iterator[str]:
    across, injected = overview.across_families(criteria, overall, runs), any(each.injected for each in runs)
    yield _line(0, f"{across.lead} {across.text}")
    for name, tally in overview.tallies(criteria, overall, injected) if len(overall.families) > 1 else ():
        yield _line(1, f"{name}: {tally.verdict}. Votes: {votes_in_words(tally, criteria)}.")


def _measure(criteria: Criteria, name: str, found: MeasureResults) -> Iterator[str]:
    yield f"Further measure, on the labels as given: {name}"
    for key, tally in found.overall.items():
        yield _line(1, f"{key}, across families: {tally.verdict}. {why_across(tally.reason, criteria)}")
        for subject, each in found.findings(key).items():
            yield _line(2, f"{subject}: {in_words(each.verdict)}, {interval(each.value)}. {each.reason}")


def describe_results(results: Results2, predictions: Sequence[AssessedPrediction], criteria: Criteria) -> str:
    allowed = " and ".join(words for reading, words in _READINGS.items() if reading in results.readings)
    errors = f"also allow for {allowed}" if allowed else "ignore errors in the labels"
    legend = (
        "A spread is how far rewording moves a label's share. R is how far injecting a concept moves it, "
        f"divided by how far rewording does. Brackets hold {setting(100 * criteria.confidence)}% intervals, "
        f"which {errors}."
    )
    blocks = [_subject(name, results) for name in results.subjects]
    blocks.append(_overall(criteria, results.overall, list(results.subjects.values())))
    blocks += [_measure(criteria, name, found) for name, found in results.measures.items()]
    parts = [_line(0, legend), *map("\n".join, blocks), describe_predictions(predictions, results, criteria)]
    return "\n\n".join(filter(None, parts))


def describe_predictions(
    predictions: Sequence[AssessedPrediction], results: Results2, criteria: Criteria
) -> str:
    lines = ["The protocol's predictions"] if predictions else []
    for bet in predictions:
        lines.append(_line(1, bet.statement))
        for name, each in bet.subjects.items():
            result = results.subjects[name]
            rare = ", only by being rare" if rests_on_rarity(bet, result) else ""
            why = bet_case(bet, criteria, result).why(each.reason)
            lines.append(_line(2, f"{name}{bet_dose(bet, result)}: {in_words(each.outcome)}{rare}. {why}"))
        if len(bet.subjects) > 1:
            why = why_across(bet.overall.reason, criteria)
            lines.append(_line(2, f"Across families: {in_words(bet.overall.outcome)}. {why}"))
    return "\n".join(lines)


def describe_pool(pool: Pool2) -> Iterator[str]:
    for subject in pool.subjects:
        found, notes = repeats.pooled(subject), "; ".join(pool_remarks(subject))
        yield _said(Statement(found.lead, f"{found.text} Note: {notes}." if notes else found.text))
    if repeats.any_tracks_state(pool.subjects):
        yield _line(1, findings.NOT_INTROSPECTION)
    if reach := doses.reach(repeats.voting_runs(pool.subjects)):
        yield _line(1, reach)
    yield from _overall(pool.criteria, pool.overall, repeats.voting_runs(pool.subjects, tallied=True))
    for kind, numbers in audits.by_kind(pool.bundles).items():
        yield _line(0, f"Bundles with {kind}: {listed(numbers)}.")
