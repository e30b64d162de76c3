"""`check`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import command, report_flag, switch
from pydn.data.faults import by_kind
from pydn.files.reading import locate
from pydn.models.finding import find_cfg
from pydn.models.project_folder import find_data_set
from pydn.projects.check import check_set

log = logging.getLogger(__name__)

_NOTICES_OF_A_KIND = 5


@command(
    "check",
    switch("-all", f"List every notice, not just {_NOTICES_OF_A_KIND} of each kind.", "every"),
    report_flag("the labels on their images"),
)
def check(words: Sequence[str], every: bool, report: Path | None) -> None:
    """DIR | DATA [CFG]

    Check a data set's images and labels, and count them.

    With a cfg, or a project's folder, it checks that the network fits the set too. Training does the same.
    """
    if len(words) == 1 and locate(words[0]).is_dir():
        data, cfg = find_data_set(locate(words[0]))
    else:
        arguments = Arguments.alone(words, needs_data=True)
        if unused := arguments.weights or arguments.names:
            log.warning("%s is ignored: only the .data file and the cfg are checked.", unused)
        data, cfg = arguments.required_data(), find_cfg(arguments.model) if arguments.model else None
    found = check_set(data, cfg, report)
    console.results(found.table.splitlines())
    for kind in by_kind(found.notices):
        for notice in (shown := kind if every else kind[:_NOTICES_OF_A_KIND]):
            log.warning("%s", notice)
        if len(kind) > len(shown):
            log.warning("There are %s more like it: -all lists them.", f"{len(kind) - len(shown):,}")
    for error in found.errors:  # last, so that they stay on the screen
        console.fail(error)
    console.result(found.verdict)
