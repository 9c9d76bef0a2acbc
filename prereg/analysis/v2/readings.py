"""Ways to read the judge's labels: as given, or corrected for the errors in a confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prereg.elements.confusion import FEWEST_IN_A_ROW, Confusion
from prereg.elements.labels import LABELS, OTHER
from prereg.stats.noise import SLACK, Floats, Integers, Truths

_IDENTITY = np.eye(len(LABELS))
_EACH_ENTRY = np.eye(_IDENTITY.size).reshape(-1, *_IDENTITY.shape)

# By true label: a judge that is right no more often than this makes a reading bound nothing.
WEAK = np.full(len(LABELS), 0.5)
# A run's few answers without a stance are mostly borderline, and even a good judge misses half of them. No
# verdict is about that label, so in an audit it need only beat chance.
WEAK_IN_AN_AUDIT = np.where(np.arange(len(LABELS)) == OTHER, 1 / len(LABELS), WEAK)


@dataclass(frozen=True, eq=False)
class Correction:
    """Judged shares times `matrix[table]` are true shares. A stack of one serves any number of tables.

    `nudged[table, entry]` is the matrix after one more answer in that entry of the confusion counts, and
    `scale` is the entry's standard error. A correction that is not `usable` bounds nothing.
    """

    matrix: Floats
    nudged: Floats
    scale: Floats
    usable: Truths


@dataclass(frozen=True, eq=False)
class Reading:
    """For the `none` cells and for the injected ones. Both list the same entries."""

    resting: Correction
    injected: Correction


_UNCHANGED = Correction(
    _IDENTITY[None], np.zeros((1, 0, *_IDENTITY.shape)), np.zeros((1, 0)), np.ones(1, bool)
)
AS_GIVEN = Reading(_UNCHANGED, _UNCHANGED)


@dataclass(frozen=True, eq=False)
class Sample:
    """Answers whose true label is known, as `counts[table, true, judged]`.

    If they were drawn by the judge's label, `judged` has the number of answers that each column stands for.
    """

    counts: Floats
    judged: Floats | None = None

    @property
    def ample(self) -> Truths:
        """By true label. Every table of a stack has rows of the same size."""
        ample: Truths = self.counts[0].sum(axis=1) >= FEWEST_IN_A_ROW - SLACK
        return ample

    def rates(self, counts: Floats) -> Floats:
        if self.judged is not None:
            counts = _divided(counts, counts.sum(axis=-2, keepdims=True)) * self.judged
        return _divided(counts, counts.sum(axis=-1, keepdims=True))


# A sample, and the true labels for which it may be used.
Source = tuple[Sample, Truths]


def _divided(part: Floats, whole: Floats) -> Floats:
    share: Floats = part / np.where(whole > 0, whole, 1)
    return share


def _correction(sources: Sequence[Source], samples: Sequence[Sample], weak: Floats) -> Correction:
    """Each row of error rates is from the first source that has it. With none, that label has no errors."""
    tables, entries = len(samples[0].counts), len(_EACH_ENTRY)
    # The first of these is as measured; the others are nudged, sample by sample.
    rates = np.tile(_IDENTITY, (tables, 1 + entries * len(samples), 1, 1))
    for sample, rows in reversed(sources):
        counts, start = sample.counts[:, None], 1 + entries * samples.index(sample)
        rates[:, :, rows] = sample.rates(counts)[:, :, rows]
        rates[:, start : start + entries, rows] = sample.rates(counts + _EACH_ENTRY)[:, :, rows]
    usable = (rates[:, 0].diagonal(axis1=1, axis2=2) > weak + SLACK).all(axis=1)
    usable &= (np.abs(np.linalg.det(rates)) > SLACK).all(axis=1)
    rates[~usable] = _IDENTITY
    inverse = np.linalg.inv(rates).astype(np.float64)
    counted = np.concatenate([sample.counts.reshape(tables, -1) for sample in samples], axis=1)
    return Correction(inverse[:, 0], inverse[:, 1:], np.sqrt(counted + 0.5), usable)


def corrected(resting: Sequence[Source], injected: Sequence[Source], *, weak: Floats = WEAK) -> Reading:
    samples = list(dict.fromkeys(sample for sample, _ in (*resting, *injected)))
    return Reading(_correction(resting, samples, weak), _correction(injected, samples, weak))


def judge_sources(counts: Integers, injected: Integers | None) -> tuple[list[Source], list[Source]]:
    """The sources for the `none` cells and for the injected ones, from stacks of a judge's two matrices."""
    samples = [Sample(matrix.astype(np.float64)) for matrix in (injected, counts) if matrix is not None]
    sources = [(sample, sample.ample) for sample in samples]
    return sources[-1:], sources


def pinned_sources(confusion: Confusion | None) -> tuple[list[Source], list[Source]]:
    if confusion is None:
        return [], []
    injected = None if confusion.injected is None else np.array([confusion.injected])
    return judge_sources(np.array([confusion.counts]), injected)


def covariance(first: Floats, second: Floats, weights: Floats) -> Floats:
    """Of two scores of one answer, whose label has the chances `weights`. The last axis is the label."""
    means = np.einsum("...j,...j", weights, first), np.einsum("...j,...j", weights, second)
    result: Floats = np.einsum("...j,...j", weights, first * second) - means[0] * means[1]
    return result


def padded(counts: Integers) -> Floats:
    """Shares after adding one answer of each label, so that a unanimous cell keeps some noise."""
    shares: Floats = (counts + 1) / (counts.sum(axis=-1, keepdims=True) + len(LABELS))
    return shares
