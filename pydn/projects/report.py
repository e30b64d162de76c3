"""The report that training ends with."""

import logging
from dataclasses import replace

from pydn.data.dataset import Side
from pydn.errors import PydnError
from pydn.formats.checkpoint_names import BEST, base_name, first_saved
from pydn.models.choice import Choice
from pydn.network.team import ALONE
from pydn.tasks import ImageTask
from pydn.tasks.model import Options, load_model
from pydn.tasks.scoring import ScoreSettings, score_list
from pydn.training.job import Job

log = logging.getLogger(__name__)

_FOLDER = "report"


def report_on_run(task: ImageTask, choice: Choice, options: Options, job: Job) -> None:
    """The mistakes of a finished run's best weights on the valid list, which leaves the test list unseen.

    The weights are saved by now, so whatever goes wrong here is only a notice.
    """
    data, bad = choice.required_data(), list[PydnError]()
    if not options.team.leads:
        return
    try:
        weights = first_saved(job.backup, base_name(job.network.graph.path), [BEST, job.naming.final])
        model = load_model(replace(choice, weights=str(weights)).files(), replace(options, team=ALONE))
        side: Side = "valid" if data.valid else "test" if data.test else "train"
        score_list(task, model, side, ScoreSettings(data, quick=True), bad.append, job.run.folder / _FOLDER)
    except Exception as error:
        cause = error if isinstance(error, PydnError) else f"{error!r}."
        log.warning("Training has finished, but there is no report: %s", cause)
    if bad:
        log.warning("The report leaves out %d images or labels: `pydn check` lists them.", len(bad))
