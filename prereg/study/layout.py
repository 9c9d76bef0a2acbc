"""Where each file of a study lives."""

from dataclasses import dataclass
from pathlib import Path

from prereg.protocol.model import Subject


@dataclass(frozen=True)
class Study:
    root: Path

    @classmethod
    def at(cls, path: Path | str) -> "Study":
        """The study in this folder, or the one that this protocol file belongs to."""
        path = Path(path)
        return cls(path.parent if path.is_file() else path)

    @property
    def protocol(self) -> Path:
        return self.root / "protocol.json"

    @property
    def lock(self) -> Path:
        return self.root / "lock"

    @property
    def run(self) -> Path:
        return self.root / "run"

    @property
    def report(self) -> Path:
        return self.root / "report"

    @property
    def answers(self) -> Path:
        return self.run / "answers.jsonl"

    @property
    def labels(self) -> Path:
        return self.run / "labels.jsonl"

    @property
    def readouts(self) -> Path:
        return self.run / "readings.jsonl"

    @property
    def beacon(self) -> Path:
        return self.run / "beacon.json"

    @property
    def audit(self) -> Path:
        return self.root / "audit"

    @property
    def registrations(self) -> Path:
        return self.root / "registrations"

    @property
    def cosignatures(self) -> Path:
        return self.root / "cosignatures"

    @property
    def deviations(self) -> Path:
        return self.root / "deviations.txt"

    @property
    def pilots(self) -> Path:
        return self.root / "pilot"

    @property
    def measures(self) -> Path:
        return self.report / "measures.json"

    @property
    def run_log(self) -> Path:
        return self.run / "run.json"

    @property
    def results(self) -> Path:
        return self.report / "results.json"

    @property
    def counts(self) -> Path:
        return self.report / "counts.csv"

    @property
    def controls(self) -> Path:
        return self.report / "controls.csv"

    @property
    def html(self) -> Path:
        return self.report / "report.html"

    @property
    def pdf(self) -> Path:
        return self.report / "report.pdf"

    @property
    def set_aside(self) -> Path:
        """What is kept but no longer counts: torn journal lines, and the parts that amendments replaced."""
        return self.root / "set-aside"

    @property
    def received(self) -> Path:
        """Servers' replies, from their arrival until their whole unit is in a journal."""
        return self.root / "received"

    def subject_run(self, name: str) -> Path:
        return self.run / "subjects" / f"{name}.json"

    def vectors(self, subject: Subject) -> Path:
        """A private subject's vectors lie outside run/, which no seal or bundle leaves."""
        folder = self.root / "private" if subject.private else self.run / "vectors"
        return folder / f"{subject.name}.safetensors"


def protocol_file(path: Path | str) -> Path:
    """The file itself, or the protocol in this folder."""
    path = Path(path)
    return Study(path).protocol if path.is_dir() else path
