"""The losses and scores of a run, in bounded memory."""

from dataclasses import dataclass, field

Point = tuple[int, float]
"""An iteration and a value."""

_MOST_LOSSES = 2000
_LEAST_GAIN = 0.01  # as a share of the score


@dataclass
class History:
    """What the chart shows. When the losses grow too many, every other one is dropped."""

    average_loss: float | None = None
    losses: list[Point] = field(default_factory=list)  # the running average, at every `stride`th iteration
    stride: int = 1
    metric: str | None = None  # the name of the scores
    scores: list[Point] = field(default_factory=list)
    best: Point | None = None  # of the weights in the _best file

    def add_loss(self, iteration: int, loss: float) -> float:
        """Note an iteration's loss, and return darknet's running average."""
        self.average_loss = loss if self.average_loss is None else 0.9 * self.average_loss + 0.1 * loss
        if iteration % self.stride == 0:
            self.losses.append((iteration, self.average_loss))
        if len(self.losses) > _MOST_LOSSES:
            self.stride *= 2
            self.losses = [point for point in self.losses if point[0] % self.stride == 0]
        return self.average_loss

    def add_score(self, iteration: int, score: float, higher_is_better: bool) -> Point:
        """Note a score, and return the best so far. As in darknet, a tie goes to the later score."""
        self.scores.append((iteration, score))
        if self.best is None or (score >= self.best[1] if higher_is_better else score <= self.best[1]):
            self.best = iteration, score
        return self.best

    def levelled_at(self, patience: int, higher_is_better: bool) -> int | None:
        """The first iteration by which `patience` scores in a row had not beaten the last clear gain.

        A score of 0 has not levelled, but has yet to rise. That of the starting weights does not count.
        """
        sign = 1 if higher_is_better else -1
        mark, misses = 0.0, 0
        for iteration, score in self.scores:
            if iteration == 0:
                continue
            if mark == 0 or sign * (score - mark) > _LEAST_GAIN * mark:
                mark, misses = score, 0
            else:
                misses += 1
            if misses == patience:
                return iteration
        return None

    def score_by(self, metric: str) -> None:
        """Name the coming scores. Those of another name are forgotten, since they cannot be compared."""
        if metric != self.metric:
            self.metric, self.scores, self.best = metric, [], None

    def rewind(self, iteration: int) -> None:
        """Forget what came after an earlier checkpoint, except the best score, whose weights remain."""
        self.losses = [point for point in self.losses if point[0] <= iteration]
        self.scores = [point for point in self.scores if point[0] <= iteration]
        self.average_loss = None
