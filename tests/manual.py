import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def shell_lines(page):
    return "".join(code_blocks(page, "sh")).splitlines()


def readmes_check():
    """The command that checks the published study, which is run with that study's tests."""
    return shell_lines("README.md")[0]
