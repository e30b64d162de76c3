"""`pydn models`."""

from collections.abc import Sequence

from pydn.cli.support import console
from pydn.cli.support.flags import command, expect_none
from pydn.errors import PydnError
from pydn.models.bundled import shipped
from pydn.models.catalog import MODELS
from pydn.models.download import is_cached, models_folder
from pydn.models.finding import STARTER
from pydn.tables import table


@command("models")
def models(words: Sequence[str]) -> None:
    """

    List the models that can be named in place of files.
    """
    expect_none(words)
    size = shipped(f"data/{STARTER}.weights").stat().st_size
    rows = [[STARTER, "detector", f"{size / 1e6:.1f} MB", "bundled", "pydn's own: 80 COCO classes"]]
    rows += [
        [
            model.name,
            model.task,
            f"{model.size / 1e6:.1f} MB",
            "yes" if is_cached(model) else "no",
            model.summary,
        ]
        for model in MODELS.values()
    ]
    console.result(table(["name", "task", "size", "fetched", ""], rows, "<<><<"))
    try:
        console.say(f"A model is downloaded on first use, into {models_folder()}")
    except PydnError as error:
        console.say(f"No model can be downloaded: {error}")
