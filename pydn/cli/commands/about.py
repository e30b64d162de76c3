"""`help`, `version`, `cfglayers` and `imtest`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from pydn.cli.support import console
from pydn.cli.support.flags import command, expect_none, switch
from pydn.errors import PydnError, reporting
from pydn.files.reading import locate
from pydn.formats.cfg import read_cfg
from pydn.models.bundled import shipped
from pydn.version import __version__


@command("help")
def help_(words: Sequence[str]) -> None:
    """[COMMAND]...

    Show the commands, or one command's flags.
    """
    click.get_current_context().find_root().command.main([*words, "--help"], "pydn", standalone_mode=False)


@command("version")
def version(words: Sequence[str]) -> None:
    """

    Print pydn's version.
    """
    expect_none(words)
    console.result(f"pydn {__version__}")


@command("cfglayers")
def cfglayers(words: Sequence[str]) -> None:
    """[CFGS]...

    Count the sections of each cfg: by default those in cfg/, or else the bundled ones.
    """
    usual = sorted(Path("cfg").glob("*.cfg")) or sorted(shipped("cfg/starter.cfg").parent.glob("*.cfg"))
    for path in list(map(locate, words)) or usual:
        with reporting(console.fail):
            counts = Counter(section.name for section in read_cfg(path)[1:])
            console.result(f"{path}: " + ", ".join(f"{count} {name}" for name, count in counts.most_common()))


@command("imtest", switch("-dont_show", "Open no window."))
def imtest(words: Sequence[str], dont_show: bool) -> None:
    """IMAGE

    Try reading, showing and writing an image: imtest.jpg has it as it is, in grey, and in other colours.
    """
    from pydn.tasks.imtest import PICTURE, try_image
    from pydn.vision import display

    if len(words) != 1:
        raise PydnError("this command takes one image")
    norm, sheet = try_image(locate(words[0]))
    console.result(f"L2 Norm: {norm:f}")
    console.say(f"The picture is {PICTURE}.")
    if not dont_show and display.has_display():
        display.show("imtest", sheet)
