"""Chooses the quickest path that agrees with the model's plain forward pass."""

from prereg.models.decoding import GeneralPath, Path
from prereg.models.network import Network
from prereg.models.types import Prompt


def choose_path(network: Network, probes: list[Prompt], *, fast: bool) -> tuple[Path, list[str]]:
    return GeneralPath(network), []
