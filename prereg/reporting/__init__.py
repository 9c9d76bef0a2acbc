"""The documents: a study's report and its preregistration, as PDF/A, HTML and Markdown."""

from prereg.reporting.pdf import check_renderer

__all__ = ["check_renderer"]
