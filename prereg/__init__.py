"""Preregister, run and replicate two tests of what a language model says of its own experience.

Each command is one function here. They are imported on first use, so that `import prereg` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from prereg.errors import CheckError, InputError, PreregError, ProtocolError, RunError
from prereg.version import __version__

if TYPE_CHECKING:
    from prereg.commands.amend import amend
    from prereg.commands.analyze import analyze
    from prereg.commands.audit import audit
    from prereg.commands.bundle import bundle
    from prereg.commands.calibrate import calibrate
    from prereg.commands.card import card
    from prereg.commands.check import check
    from prereg.commands.cosign import cosign
    from prereg.commands.demo import demo
    from prereg.commands.execute import execute
    from prereg.commands.export import export
    from prereg.commands.fetch import fetch
    from prereg.commands.init import init
    from prereg.commands.label import label
    from prereg.commands.load import load
    from prereg.commands.lock import lock
    from prereg.commands.paper import paper
    from prereg.commands.pilot import pilot
    from prereg.commands.plan import plan
    from prereg.commands.pool import pool
    from prereg.commands.register import register
    from prereg.commands.replicate import replicate
    from prereg.commands.report import report
    from prereg.commands.submit import submit
    from prereg.commands.verify import verify
    from prereg.commands.view import view

__all__ = [
    "CheckError",
    "InputError",
    "PreregError",
    "ProtocolError",
    "RunError",
    "__version__",
    "amend",
    "analyze",
    "audit",
    "bundle",
    "calibrate",
    "card",
    "check",
    "cosign",
    "demo",
    "execute",
    "export",
    "fetch",
    "init",
    "label",
    "load",
    "lock",
    "paper",
    "pilot",
    "plan",
    "pool",
    "register",
    "replicate",
    "report",
    "submit",
    "verify",
    "view",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'prereg' has no attribute {name!r}")
        return getattr(import_module(f"prereg.commands.{name}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
