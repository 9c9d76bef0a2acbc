import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def shell_lines(page):
    return "".join(code_blocks(page, "sh")).splitlines()
