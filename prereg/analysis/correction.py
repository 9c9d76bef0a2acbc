"""Counts as they would stand had the judge made none of the errors that an audit found."""

import numpy as np

from prereg.analysis.noise import Floats, Integers


def error_rates(confusion: Floats, judged: Integers, fallback: Floats) -> Floats:
    """P(judge's label | true label) as `[judge, true]`, from a sample that was stratified by the judge's.

    `judged` is how often the judge gave each label. Where none was audited, `fallback`'s row stands in.
    """
    rows = np.where(confusion.sum(axis=1, keepdims=True) > 0, confusion, fallback)
    rows = np.where(rows.sum(axis=1, keepdims=True) > 0, rows, np.eye(len(rows)))
    joint = judged[:, None] * rows / rows.sum(axis=1, keepdims=True)
    true = joint.sum(axis=0)
    rates: Floats = np.divide(joint, true, out=np.eye(len(joint)), where=true > 0)
    return rates


def corrected(cells: Integers, rates: Floats) -> Integers:
    """Undo the errors in `cells[cell, label]`, keeping each cell's size.

    The rates are inverted. Relabelling each answer by P(true | judge) would pull all cells towards their
    mean, and make every label look more stable than it is.
    """
    true = (cells @ np.linalg.pinv(rates, rcond=1e-6).T).clip(min=0)
    true = np.where(true.sum(axis=1, keepdims=True) > 1e-9, true, cells)
    running = true.cumsum(axis=1) / true.sum(axis=1, keepdims=True) * cells.sum(axis=1, keepdims=True)
    # Rounding twice makes an exact half fall the same way on every machine.
    whole: Integers = np.diff(running.round(6).round().astype(np.int64), axis=1, prepend=0)
    return whole
