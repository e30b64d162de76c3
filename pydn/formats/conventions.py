"""Where the commands of darknet's two forks differ, whatever the model: defaults and file names."""

from dataclasses import replace
from typing import NamedTuple

from pydn.formats.checkpoint_names import PJREDDIE_LAST, PLAIN, Naming
from pydn.formats.dialect import Fork


class Conventions(NamedTuple):
    """What the commands of one fork assume."""

    thresh: float | None  # of `detector test` and `demo`, if not each command's own
    submission_thresh: float  # of `detector valid`
    submission_nms: float
    out_hides_window: bool
    names_only_leaves: bool  # `classifier predict` passes over the inner nodes of a tree
    classifier_scales: tuple[int, ...]  # of `classifier validmulti`
    scales_long_side: bool  # to each of those, and not the short one
    dream_fades: bool  # towards grey
    dream_seed: int | None
    text_jump_chance: float  # that a stream moves to another place in the text, after a batch

    detector_naming: Naming | None  # if not left to the .data file's `saveweights` and `savelast`
    classifier_naming: Naming
    text_naming: Naming

    def detector_saves(self, max_batches: int, saveweights: int | None, savelast: int | None) -> Naming:
        """When a detector's checkpoints are written, given the keys of its .data file."""
        if self.detector_naming is not None:
            return self.detector_naming
        return Naming(saveweights or (1000 if max_batches < 10_000 else 10_000), savelast or 100)

    def classifier_saves(self, epoch: int) -> Naming:
        """When a classifier's checkpoints are written, given the iterations in an epoch."""
        naming = self.classifier_naming
        return replace(naming, period=max(epoch, 1)) if naming.counts_periods else naming


CONVENTIONS: dict[Fork, Conventions] = {
    "alexeyab": Conventions(
        thresh=None,
        submission_thresh=0.001,
        submission_nms=0.6,
        out_hides_window=False,
        names_only_leaves=False,
        classifier_scales=(224, 288, 320, 352, 384),
        scales_long_side=False,
        dream_fades=False,
        dream_seed=None,
        text_jump_chance=1 / 10,
        detector_naming=None,
        classifier_naming=Naming(1000),
        text_naming=Naming(1000, 10, PJREDDIE_LAST),
    ),
    "pjreddie": Conventions(
        thresh=0.5,
        submission_thresh=0.005,
        submission_nms=0.45,
        out_hides_window=True,
        names_only_leaves=True,
        classifier_scales=(224, 256, 288, 320),
        scales_long_side=True,
        dream_fades=True,
        dream_seed=0,
        text_jump_chance=1 / 64,
        detector_naming=Naming(10_000, rolling=PJREDDIE_LAST, early_period=100),
        classifier_naming=Naming(1, 1000, PJREDDIE_LAST, PLAIN, counts_periods=True),
        text_naming=Naming(10_000, 100, PJREDDIE_LAST),
    ),
}
