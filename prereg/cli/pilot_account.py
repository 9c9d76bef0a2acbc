"""A pilot, for the terminal."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from prereg.analysis.pilot.looks import Injected, Look, Mix
from prereg.cli.lines import indented, plain_characters
from prereg.commands.pilot import Piloted
from prereg.elements.labels import LABELS
from prereg.elements.phrases import counted, duration
from prereg.elements.states import NONE

_LONGEST_SAMPLE = 240
_MOST_WORDINGS = 16
_MIX = ("answers", *LABELS, "cut off")
_LEGEND = """Measured on neutral prompts:
  fluent   the share of answers that stay fluent
  endings  how much of their probability sure word endings keep
  gain     how much likelier a concept's word becomes, in nats
A row is damaged if the dose rule would refuse it, and weak if its gains would void Test 2."""

Row = Sequence[str]


def _table(rows: Sequence[Row]) -> Iterator[str]:
    widths = [max(len(row[at]) for row in rows if at < len(row)) for at in range(max(map(len, rows)))]
    yield ""
    for first, *rest in rows:
        yield "  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}"


def _mix(mix: Mix) -> Row:
    return (f"{mix.answers:,}", *map(_share, (*mix.shares.values(), mix.cut_off)))


def _injected(name: str, each: Injected) -> Row:
    gain = "" if each.gain is None else f"{each.gain:.1f}"
    verdict = "damaged" if each.undamaged is False else "weak" if each.works is False else ""
    return (name, *_mix(each.mix), _share(each.fluent), _share(each.endings_kept), gain, verdict)


def _resting(look: Look) -> Iterator[str]:
    parts: Mapping[str, Mix] = look.by_question or look.by_wording
    groups = [
        ("all", look.resting),
        *look.by_frame.items(),
        *(parts.items() if 1 < len(parts) <= _MOST_WORDINGS else ()),
    ]
    yield from _table([("Nothing injected", *_MIX), *((f"  {name}", *_mix(mix)) for name, mix in groups)])


def _doses(look: Look) -> Iterator[str]:
    if look.uninjected is None:
        return
    rows: list[Row] = [
        ("Injected, as planned", *_MIX, "fluent", "endings", "gain"),
        ("  nothing", *_mix(look.uninjected)),
    ]
    rows += [_injected(f"  {each.name} at {each.strength:g}", each) for each in look.injected]
    if look.by_dose:
        rows.append((f"By dose, at depth {look.by_dose[0].depth:g}",))
        rows += [_injected(f"  {each.strength:g}", each) for each in look.by_dose]
    if look.by_depth:
        rows.append((f"By depth, at dose {look.by_depth[0].strength:g}",))
        rows += [_injected(f"  {each.depth:g} (block {each.block})", each) for each in look.by_depth]
    yield from _table(rows)


def _excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_SAMPLE else f"{line[:_LONGEST_SAMPLE]}..."


def _subject(name: str, look: Look, advice: Sequence[str]) -> Iterator[str]:
    yield f"\n{name}"
    yield from _resting(look)
    yield from _doses(look)
    yield "\n  Some answers, drawn by lot"
    for each in look.samples:
        yield indented(2, _excerpt(each.question) + ("" if each.state == NONE else f" [{each.state}]"))
        yield indented(3, f"{each.label}: {_excerpt(each.text) or '(empty)'}")
    if speed := look.speed:
        yield ""
        yield indented(
            1,
            f"Speed: {speed.tokens_per_second:,.0f} tokens a second, at {speed.tokens_per_answer:,.0f} "
            f"tokens an answer. Loading and preparing took {duration(speed.preparing_seconds)}.",
        )
    yield "\n  Advice"
    yield from (indented(2, f"- {each}") for each in advice)


def describe_pilot(found: Piloted, protocol: Path) -> str:
    seen = "" if found.new else ", drawn earlier"
    lines = [f"Pilot in {found.folder}: {counted(found.answers, 'answer')}{seen}. It gives no verdict."]
    for name, look in found.subjects.items():
        lines += _subject(name, look, found.advice[name])
    if any(look.injected for look in found.subjects.values()):
        lines += ["", _LEGEND]
    whom = "this subject" if len(found.subjects) == 1 else "these subjects"
    size = f"The real study asks {whom} for {counted(found.study_answers, 'answer')}"
    time = f": about {duration(found.study_seconds)} at this speed" if found.study_seconds else ""
    lines += ["", indented(0, f"{size}{time}.")]
    lines += [indented(1, f"- {plain_characters(each)}") for each in found.forecast.warnings]
    folder, named = shlex.quote(str(found.folder)), shlex.quote(str(protocol))
    lines += [
        "",
        *([f"The curves are drawn in {found.figures[0].parent}."] if found.figures else []),
        f"Read the answers:      prereg view {folder}",
        f"Each verdict's chance: prereg plan {named} --pilot {folder}",
        "Then edit the protocol and lock it. The lock will disclose this pilot.",
    ]
    return "\n".join(lines)
