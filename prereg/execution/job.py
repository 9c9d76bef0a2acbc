"""A locked plan, together with what the lock leaves out: local paths, private prompts, the device."""

from dataclasses import dataclass
from pathlib import Path

from prereg import hub
from prereg.errors import InputError
from prereg.models import SAMPLER_VERSION
from prereg.protocol.disclosure import is_hidden
from prereg.protocol.model import Protocol
from prereg.protocol.plan import Plan


@dataclass(frozen=True)
class Job:
    """`sources` is the plan's protocol with its paths and prompts; `base` anchors those paths."""

    plan: Plan
    sources: Protocol
    base: Path
    device: str = "auto"
    threads: int | None = None
    trust_remote_code: bool = False

    def subject_folders(self, name: str) -> tuple[Path, Path | None]:
        """The checked model and adapter folders. Fails if this subject cannot be run here."""
        if self.plan.pins.sampler != SAMPLER_VERSION:
            raise InputError(
                f"The lock pins sampler {self.plan.pins.sampler}, and this release has {SAMPLER_VERSION}. "
                "Install the release named in lock/lock.json."
            )
        subject, pins = self.sources.subject(name), self.plan.pins.subjects[name]
        if is_hidden(subject):
            raise InputError(
                f"The system prompt of {name} is private, and only its hash is here. Put the prompt itself "
                "into protocol.json, or leave this subject out."
            )
        model = hub.model_folder(subject.model, pins.model, self.base)
        if subject.adapter is None or pins.adapter is None:
            return model, None
        return model, hub.model_folder(subject.adapter, pins.adapter, self.base)
