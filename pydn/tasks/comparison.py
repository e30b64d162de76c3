"""Scoring several models on one list, side by side."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydn.data.dataset import Side
from pydn.errors import OnError, PydnError, reporting
from pydn.files.names import class_file_names
from pydn.models.files import ModelFiles
from pydn.reports.pages import Page
from pydn.reports.spreadsheets import Row
from pydn.tables import table
from pydn.tasks.base import ImageTask
from pydn.tasks.model import Model, Options, load_model
from pydn.tasks.scoring import Results, Score, ScoreSettings, read_scored

_MOST_CLASSES_SHOWN = 8


class Comparison(Results, Mapping[str, Score]):
    """The score of each model, by what the user called it. It shows as a table with a row for each."""

    def __init__(self, scores: Mapping[str, Score]) -> None:
        self._scores = dict(scores)

    def __getitem__(self, model: str) -> Score:
        return self._scores[model]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        first = next(iter(self.values()))
        headings, *rows = self._rows(with_classes=1 < len(first.class_figures()) <= _MOST_CLASSES_SHOWN)
        return table(list(map(_shown, headings)), [list(map(_shown, row)) for row in rows], "<")

    def document(self) -> dict[str, Any]:
        return {"models": [{"model": model, **score.document()} for model, score in self.items()]}

    def rows(self) -> list[Row]:
        return self._rows(with_classes=True)

    def _rows(self, with_classes: bool) -> list[Row]:
        """A figure that one model lacks, such as a top 5 among its few classes, is left out for all."""
        scores = list(self.values())
        shared = [name for name in scores[0].figures() if all(name in score.figures() for score in scores)]
        classes = [name for name, _ in scores[0].class_figures()] if with_classes else []
        rows: list[Row] = [["model", *shared, *classes]]
        for model, score in self.items():
            figures = score.figures()
            of_classes = [figure for _, figure in score.class_figures()][: len(classes)]
            rows.append([model, *(figures[name] for name in shared), *of_classes])
        return rows


def compare(
    task: ImageTask,
    models: Mapping[str, Model | ModelFiles],
    options: Options,
    side: Side,
    settings: ScoreSettings,
    on_error: OnError,
    report: Path | None = None,
) -> Comparison:
    """Load and score one model after another. One that fails is reported, and the rest are done.

    `report` gets a folder for each model, with a web page of its mistakes.
    """
    scores: dict[str, Score] = {}
    dataset = None
    all_files = [model.files if isinstance(model, Model) else model for model in models.values()]
    folders = class_file_names([Path(name).name for name in models])
    for (name, given), folder in zip(models.items(), folders, strict=True):
        with reporting(on_error):
            model = given if isinstance(given, Model) else load_model(given, options)
            model.ready_for(task)
            page = Page(report / folder / "report.html") if report else None
            dataset = dataset or read_scored(task, model, settings.data, side, on_error, all_files)
            scores[name] = task.score(model, dataset, settings, on_error)
            if page and model.network.team.leads:
                scores[name].write_page(page, model, side)
    if not scores:
        raise PydnError("none of the models could be scored")
    return Comparison(scores)


def _shown(cell: str | float | None) -> str:
    if cell is None:
        return "-"
    return cell if isinstance(cell, str) else f"{cell:.1%}"
