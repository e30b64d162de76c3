"""A recurrent detector's training batches, for `track=1`: each stream is a run of frames from one clip.

A run gives `time_steps` frames to each of `run_updates` updates in a row, and the layers then forget it. All
its frames are augmented with the same random numbers, so that whatever moves in it moves in the clip.
"""

from functools import cached_property, partial

import numpy as np

from pydn.data.dataset import Sample
from pydn.data.frames import Frames, clips
from pydn.data.labels import NO_LABELS
from pydn.tasks.detector.batches import DetectorBatches, Example
from pydn.tasks.detector.placement import Rectangle
from pydn.tasks.detector.sizes import View
from pydn.training import colour
from pydn.training.job import Batch
from pydn.training.prefetch import drawn
from pydn.training.turning import Turn
from pydn.vision.boxes import Floats

_STREAM = 9  # of the seed: see `prefetch`


class SequenceBatches(DetectorBatches):
    """Makes batches of runs of frames. Each depends only on the seed and its iteration."""

    def batch(self, iteration: int, rng: np.random.Generator) -> Batch:
        examples = self.examples(iteration, rng)
        steps = self.keys.time_steps
        time_major = [example for step in range(steps) for example in examples[step::steps]]
        images, labels = zip(*time_major, strict=True)
        _, part = self._round(iteration)
        ends = part == self.keys.run_updates - 1
        ending = np.arange(len(examples) // steps) if ends else None
        return Batch(colour.stacked(images, self.channels), list(labels), ending)

    def examples(self, iteration: int, rng: np.random.Generator) -> list[Example]:
        """The frames of one stream after another. Runs outlast an iteration, so they do not use `rng`."""
        team = self.team
        number, part = self._round(iteration)
        steps = self.keys.time_steps
        streams = self.keys.rows // steps
        rng = np.random.default_rng([self.seed, _STREAM, number])
        began = iteration - part * team.batches
        examples = []
        for index, own in drawn(len(self.samples), self.seed, number * team.batches + 1, streams, rng, team):
            run = self._run_through(index, own)
            augmentation = int(own.integers(2**63))
            for step in range(part * steps, (part + 1) * steps):
                same = np.random.default_rng(augmentation)
                examples.append(self._example(run[step], partial(self._frame_of_any, step), began, same))
        return examples

    def _round(self, iteration: int) -> tuple[int, int]:
        """Which set of runs an iteration is in, and which part of them it takes."""
        return divmod((iteration - 1) // self.team.batches, self.keys.run_updates)

    @cached_property
    def _clip_of(self) -> dict[int, tuple[Frames, int]]:
        """For each sample, its clip and its position there."""
        found = clips([sample.image for sample in self.samples])
        return {index: (clip, position) for clip in found for position, index in enumerate(clip)}

    def _run_through(self, index: int, rng: np.random.Generator) -> list[Sample]:
        """A run around a sample, at a speed that its clip has room for. A short clip plays to and fro."""
        clip, position = self._clip_of[index]
        length = self.keys.time_steps * self.keys.run_updates
        if len(clip) < length:
            return [self.samples[frame] for frame in np.pad(clip, (0, length - len(clip)), "reflect")]
        fastest = min(max(self.keys.augment_speed, 1), max(len(clip) - 1, 1) // max(length - 1, 1))
        speed = int(rng.integers(fastest)) + 1
        span = (length - 1) * speed + 1
        start = np.clip(position - speed * rng.integers(length), 0, len(clip) - span)
        return [self.samples[frame] for frame in clip[start : start + span : speed]]

    def _frame_of_any(self, step: int, rng: np.random.Generator) -> Sample:
        """A frame of a random run, since the other parts of a mosaic or a blend are runs too."""
        return self._run_through(int(rng.integers(len(self.samples))), rng)[step]

    def _place(
        self, image: Floats, labels: Floats, tile: Rectangle, view: View, turn: Turn, rng: np.random.Generator
    ) -> tuple[Rectangle, bool]:
        """Place a frame without a look at its boxes, which a window would follow from frame to frame."""
        return super()._place(image, NO_LABELS, tile, view, turn, rng)
