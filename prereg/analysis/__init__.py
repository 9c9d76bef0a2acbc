"""From counts to verdicts. Pure: nothing here reads a file or a clock. docs/method.md gives the rules."""

from prereg.analysis.study import ANALYSIS_VERSION, analyse

__all__ = ["ANALYSIS_VERSION", "analyse"]
