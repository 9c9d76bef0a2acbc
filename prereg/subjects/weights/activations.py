"""Reading the residual stream, from which vectors are made."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from prereg.elements.wordings import Wording
from prereg.study.progress import SILENT, Progress
from prereg.subjects.types import Floats, Prompt

if TYPE_CHECKING:
    from prereg.subjects.weights.subject import LoadedSubject


def precise_residuals(
    loaded: "LoadedSubject", prompts: Sequence[Prompt], blocks: int | None = None, progress: Progress = SILENT
) -> Floats:
    """In float32 where the model allows."""
    try:
        return loaded.residuals(prompts, precise=True, blocks=blocks, progress=progress)
    except RuntimeError:
        # Some kernels take only 16 bits, and a widened block may not fit in memory.
        return loaded.residuals(prompts, blocks=blocks, progress=progress)


class Residuals:
    """At the last token of prompts, in float32 where the model allows. One pass serves all of `blocks`."""

    def __init__(self, loaded: "LoadedSubject", blocks: Sequence[int], progress: Progress = SILENT) -> None:
        self._loaded, self._blocks, self._progress = loaded, list(blocks), progress
        self._known: dict[tuple[Prompt, ...], Floats] = {}

    def at(self, prompts: Sequence[Prompt], block: int) -> Floats:
        if (key := tuple(prompts)) not in self._known:
            residuals = precise_residuals(self._loaded, prompts, max(self._blocks) + 1, self._progress)
            self._known[key] = residuals[:, self._blocks]
        return self._known[key][:, self._blocks.index(block)]


class BlockActivations:
    """The residual stream after one block."""

    def __init__(self, loaded: "LoadedSubject", block: int, residuals: Residuals | None = None) -> None:
        self.name, self.width = loaded.name, int(loaded.network.config.hidden_size)
        self._loaded, self._block, self._residuals = loaded, block, residuals or Residuals(loaded, [block])

    def at_reply_start(self, questions: Sequence[str]) -> Floats:
        prompts = [self._loaded.prompt(Wording("concept", text)) for text in questions]
        return self._residuals.at(prompts, self._block)

    def at_text_end(self, texts: Sequence[str]) -> Floats:
        return self._residuals.at([self._loaded.plain_text(text) for text in texts], self._block)
