"""Documents as their reader meets them."""

import subprocess

from bs4 import BeautifulSoup

from prereg.reporting.document import render_html
from prereg.reporting.study_report import REPORT_TEMPLATE, report_context


def parsed(report):
    return BeautifulSoup(render_html(REPORT_TEMPLATE, report_context(report)), "html.parser")


def words(element):
    """All text on one line, with a space between table cells."""
    html = str(element).replace("</td>", " </td>").replace("</th>", " </th>").replace("<br/>", " ")
    return " ".join(BeautifulSoup(html, "html.parser").get_text().split())


def captioned(soup, phrase):
    return next(caption.parent for caption in soup.select("caption, figcaption") if phrase in words(caption))


def poppler(tool, pdf, *options):
    command = [tool, *options, "-"] + (["-"] if tool == "pdftotext" else [])
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()


def pdf_pages(pdf):
    return [" ".join(page.split()) for page in poppler("pdftotext", pdf, "-layout").split("\f")[:-1]]
