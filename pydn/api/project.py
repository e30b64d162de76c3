"""`Project`: `pydn new`, `check`, `train` and `test`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydn.api import checks
from pydn.api.comparing import Models, compare_on
from pydn.api.loading import load
from pydn.api.network import Network
from pydn.api.notebook import NotebookProgress
from pydn.files.reading import PathLike, locate
from pydn.models.choice import Choice
from pydn.models.project_folder import find_project
from pydn.network.graph import size_of
from pydn.projects.check import Check, check_set
from pydn.projects.new import new_project
from pydn.projects.report import report_on_run
from pydn.projects.start import Wanted
from pydn.projects.training import job_for
from pydn.projects.update import Additions, update_project
from pydn.tasks import image_task_of
from pydn.tasks.model import Options, graph_in
from pydn.training.budget import BUDGETS
from pydn.training.job import Event, Run
from pydn.training.loop import train_until_interrupted

if TYPE_CHECKING:
    from typing_extensions import Self


class Project:
    """A folder with a .data file and a cfg. Each call reads them anew, so they may be edited in between."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = find_project(locate(checks.path(folder, "folder")).absolute()).folder

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"pydn.Project({str(self.folder)!r})"

    @classmethod
    def create(
        cls,
        source: PathLike,
        out: PathLike | None = None,
        *,
        template: PathLike | None = None,
        from_: PathLike | None = None,
        effort: str | None = None,
        pretrained: bool = False,
        scratch: bool = False,
        width: int | None = None,
        height: int | None = None,
        any_way_up: bool = False,
        force: bool = False,
        skip_bad: bool = False,
    ) -> "Self":
        """Make a project of a folder, a zip, or the file that describes a set, as `pydn new` does."""
        wanted = Wanted(
            template=None if template is None else checks.path(template, "template"),
            from_=None if from_ is None else checks.path(from_, "from_"),
            effort=effort,
            pretrained=pretrained,
            scratch=scratch,
            size=size_of(checks.whole_or_none(width, "width", 1), checks.whole_or_none(height, "height", 1)),
            any_way_up=any_way_up,
        )
        folder = None if out is None else Path(checks.path(out, "out"))
        made = new_project(
            locate(checks.path(source, "source")), folder, wanted, force=force, skips_bad=skip_bad
        )
        return cls(made.cfg.parent)

    def update(self, source: PathLike | None = None, *, skip_bad: bool = False) -> Additions:
        """Take in what its sources have gained or changed, and one more `source`, as `-update` does."""
        named = None if source is None else locate(checks.path(source, "source"))
        return update_project(self.folder, named, skips_bad=skip_bad)

    def check(self, *, report: PathLike | None = None) -> Check:
        """Count the images and labels, and list their faults. A page in the folder `report` shows them."""
        found = find_project(self.folder)
        return check_set(
            found.data, found.cfg, None if report is None else Path(checks.path(report, "report"))
        )

    def train(
        self,
        *,
        epochs: float | None = None,
        minutes: float | None = None,
        weights: PathLike | None = None,
        clear: bool = False,
        skip_bad: bool = False,
        seed: int | None = None,
        on_progress: Callable[[Event], object] | None = None,
        device: str = "auto",
        half: bool = False,
        threads: int | None = None,
    ) -> Network:
        """Train to the end, going on from the last checkpoint, and return the network with the best weights.

        Args:
            epochs: Fit the schedule to this many passes over the images in all, in place of the cfg's.
            minutes: Or fit it to end this long from now.
            weights: Start from these.
            clear: Set the last run aside, and start a new one.
            skip_bad: Leave out missing or damaged images and bad label rows.
            seed: Makes the run repeatable.
            on_progress: Gets an event for each iteration, score and saved file. If it raises, or on Ctrl-C,
                the run is saved first. Without it, a notebook shows a progress bar.
        """
        found, options = find_project(self.folder), Options(checks.hardware(device, half, threads))
        task = image_task_of(graph_in(found.cfg, options))
        choice = Choice.of(found, None if weights is None else checks.path(weights, "weights"))
        run = Run(
            checks.whole_or_none(seed, "seed", 0),
            clear,
            scores=found.data.valid is not None,
            epochs=None if epochs is None else checks.number(epochs, "epochs", *BUDGETS),
            minutes=None if minutes is None else checks.number(minutes, "minutes", *BUDGETS),
            skips_bad=skip_bad,
        )
        with job_for(task.train, choice, options, run) as job:
            train_until_interrupted(job, on_progress or NotebookProgress(job))
        report_on_run(task, choice, options, job)
        return load(self, device=device, threads=threads)

    def test(
        self,
        *,
        models: Models | None = None,
        list: str | None = None,
        report: PathLike | None = None,
        device: str = "auto",
    ) -> Any:
        """Score the best weights, or compare some models, on one of the project's lists.

        The result is what `Network.score` gives, or with `models` a mapping from each one's name to that.

        Args:
            models: What `load` takes as its first argument, or returns. A dict gives each a name.
            list: "train", "valid" or "test". By default it is "test", or else "valid".
            report: A folder for a web page of the mistakes. With `models`, each gets a folder inside it.
        """
        if models is None:
            return load(self, device=device).score(self, list=list, report=report)
        return compare_on(self.folder, models, list, report, device)
