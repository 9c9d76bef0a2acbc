"""The third reading: the labels corrected for the errors that an audit's coders found."""

from collections.abc import Mapping

import numpy as np

from prereg.analysis.v1.audit import Coded
from prereg.analysis.v2.readings import WEAK_IN_AN_AUDIT, Reading, Sample, corrected, pinned_sources
from prereg.elements.confusion import Confusion
from prereg.elements.states import NONE
from prereg.stats.noise import Truths
from prereg.study.audit_codes import AuditCodes
from prereg.study.counts import Counts


def audit_reading(codes: AuditCodes, counts: Mapping[str, Counts], confusion: Confusion | None) -> Reading:
    """A true label gets separate rates with and without injection, if enough of both were coded.

    Otherwise it gets one set from all the coded answers; and if those are too few, the judge's own.
    """
    coded = Coded(codes)
    injected = np.array([item.state != NONE for item in coded.items], dtype=bool)

    def sample(items: Truths | slice, states: slice) -> Sample:
        judged = np.sum([each.table[:, states].sum(axis=(0, 1)) for each in counts.values()], axis=0)
        return Sample(coded.confusion(items).T[None], judged)

    parts = sample(~injected, slice(1)), sample(injected, slice(1, None))
    whole, split = sample(slice(None), slice(None)), parts[0].ample & parts[1].ample
    return corrected(
        *(
            [(part, split), (whole, whole.ample), *pinned]
            for part, pinned in zip(parts, pinned_sources(confusion), strict=True)
        ),
        weak=WEAK_IN_AN_AUDIT,
    )
