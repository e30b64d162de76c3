"""The lines in which darknet's two forks differ, as templates for `str.format`."""

from typing import NamedTuple

from pydn.formats.dialect import Fork
from pydn.tasks.model import Options


class Lines(NamedTuple):
    """What one fork prints."""

    predicted: str
    detector_step: str
    classifier_step: str
    text_step: str
    text_score: str
    speed: str
    lists_percentages: bool  # `classifier predict` prints nothing else on stdout
    lists_first_scores: bool  # `classifier valid` prints each image's first two

    def took(self, path: str, seconds: float) -> str:
        """The line that says how long an image took."""
        return self.predicted.format(path=path, seconds=seconds, milliseconds=1000 * seconds)


_LOSS = "{loss:f}, {average_loss:f} avg"
_PACE = "{rate:f} rate, {seconds:f} seconds"
_WAITED = "Loaded: {waited:f} seconds"
_EPOCHS = "{iteration}, {epochs:.3f}"
_IMAGES = "{samples} images"
_LEFT = "{hours_left:f} hours left"
_PERPLEXITIES = "Perplexity: {0.perplexity:.4f}    Word Perplexity: {0.word_perplexity:.4f}"
_TEXT_STEP = f"{{iteration}}: {_LOSS}, {_PACE}, {{epochs:f}} epochs"
_SPEED = "Speed: {each:f} sec/eval\nSpeed: {hertz:f} Hz"

_LINES: dict[Fork, Lines] = {
    "alexeyab": Lines(
        predicted="{path}: Predicted in {milliseconds:f} milli-seconds.",
        detector_step=f"{_WAITED}\n {{iteration}}: {_LOSS} loss, {_PACE}, {_IMAGES}, {_LEFT}",
        classifier_step=f"{_EPOCHS}: {_LOSS}, {_PACE}, {_IMAGES}, {_LEFT}",
        text_step=_TEXT_STEP,
        text_score="{0.symbols} " + _PERPLEXITIES,
        speed=_SPEED,
        lists_percentages=False,
        lists_first_scores=False,
    ),
    "pjreddie": Lines(
        predicted="{path}: Predicted in {seconds:f} seconds.",
        detector_step=f"{_WAITED}\n{{iteration}}: {_LOSS}, {_PACE}, {_IMAGES}",
        classifier_step=f"{_EPOCHS}: {_LOSS}, {_PACE}, {_IMAGES}",
        text_step=_TEXT_STEP,
        text_score="{0.symbols} BPC: {0.bits_per_symbol:.4f}   " + _PERPLEXITIES,
        speed="Floating Point Operations: {billions:.2f} Bn\nFLOPS: {flops:.2f} Bn\n" + _SPEED,
        lists_percentages=True,
        lists_first_scores=True,
    ),
}


def lines_for(options: Options) -> Lines:
    """The lines of the fork whose commands the user has asked for."""
    return _LINES[options.fork]
