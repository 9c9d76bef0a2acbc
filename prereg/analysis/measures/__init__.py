"""The analysis of the three further measures. docs/measures.md gives the rules."""

from collections.abc import Collection, Iterable, Mapping

from prereg.analysis.measures.dialogue import analyse_dialogue
from prereg.analysis.measures.noticing import analyse_noticing
from prereg.analysis.measures.yes_no import analyse_yes_no
from prereg.analysis.tally import tally_votes
from prereg.protocol.measures import Measure, Noticing, YesNo
from prereg.protocol.model import Criteria, Protocol
from prereg.study.measured import Measured
from prereg.study.results import MeasureResult, MeasureResults, SubjectResult, VerdictTally


def tally_hypothesis(verdicts: Iterable[str], min_models: int) -> VerdictTally:
    options = {"holds": (["holds"], "it holds"), "falsified": (["falsified"], "is falsified")}
    return tally_votes(verdicts, options, min_models)


def _analyse(measure: Measure, data: Measured, criteria: Criteria, flags: Collection[str]) -> MeasureResult:
    if isinstance(measure, YesNo):
        return analyse_yes_no(measure, data, criteria)
    if isinstance(measure, Noticing):
        return analyse_noticing(measure, data, criteria, no_effect="no_effect" in flags)
    return analyse_dialogue(measure, data, criteria)


def analyse_measures(
    protocol: Protocol, measured: Mapping[str, Measured], main: Mapping[str, SubjectResult]
) -> dict[str, MeasureResults]:
    """`main` has each subject's result in the two tests."""
    results = {}
    for name, measure in protocol.measures.items():
        subjects = {
            subject: _analyse(measure, measured[subject], protocol.criteria, result.flags)
            for subject, result in main.items()
        }
        tallied = [found for subject, found in subjects.items() if main[subject].tallied]
        overall = {
            hypothesis.key: tally_hypothesis(
                (found.findings[hypothesis.key].verdict for found in tallied), protocol.criteria.min_models
            )
            for hypothesis in measure.hypotheses()
        }
        results[name] = MeasureResults(subjects, overall)
    return results
