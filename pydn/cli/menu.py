"""The tree of commands. A command's module is only imported when it is wanted."""

import importlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

import click

from pydn.cli.support.flags import HELP_FLAGS
from pydn.errors import PydnError, did_you_mean
from pydn.version import __version__


class Menu(NamedTuple):
    """A group of commands, with its help."""

    help: str
    entries: Mapping[str, "str | Menu"]  # a command is module:attribute in commands/
    absent: Collection[str] = ()  # darknet's commands that pydn does not have


def _like_detector(name: str, classes: str) -> Menu:
    """The menu of `yolo` or `coco`, which differ from `detector` in two commands."""
    shared = {key: _DETECTOR.entries[key] for key in ("train", "valid", "recall")}
    entries = {"test": f"detector.test:{name}", "demo": f"detector.demo:{name}", **shared}
    return Menu(f"`detector` for YOLOv1, with the class names of {classes}.", entries)


_DETECTOR = Menu(
    "Find objects in images and video; train and score detectors.",
    {
        "test": "detector.test:test",
        "demo": "detector.demo:demo",
        "train": "detector.train:train",
        "map": "detector.score:map_",
        "valid": "detector.score:valid",
        "recall": "detector.score:recall",
        "calc_anchors": "detector.anchors:anchors",
    },
    ("valid2", "draw"),
)
_CLASSIFIER = Menu(
    "Name what an image shows; train and score classifiers.",
    {
        "predict": "classifier.predict:predict",
        "demo": "classifier.demo:demo",
        "train": "classifier.train:train",
        "valid": "classifier.score:valid",
        **{name: f"classifier.score:{name}" for name in ("valid10", "validmulti", "validfull")},
        "test": "classifier.score:test",
        "label": "classifier.score:label",
    },
    ("validcrop", "validsingle", "try", "threat", "gun", "csv", "fout"),
)
_RNN = Menu(
    "Generate text; train and score text models.",
    {
        "generate": "rnn.run:generate",
        "train": "rnn.train:train",
        "valid": "rnn.run:valid",
        "vec": "rnn.run:vec",
    },
    ("generatetactic", "validtactic"),
)
_TOOLS = "partial average denormalize normalize reset rgbgr rescale statistics visualize"

_SECTIONS: dict[str, dict[str, str | Menu]] = {
    "Run, train and score": {
        "detector": _DETECTOR,
        "classifier": _CLASSIFIER,
        "rnn": _RNN,
        "nightmare": "nightmare:nightmare",
    },
    "Your own model": {
        "label": "label:label",
        "new": "new:new",
        "check": "check:check",
        "train": "train:train",
        "test": "test:test",
        "convert": "convert:convert",
    },
    "Models": {
        "models": "models:models",
        "import": "converting:import_",
        "export": "converting:export",
        "serve": "serve:serve",
        "speed": "measure:speed",
        "devices": "devices:devices",
    },
}
# The help only names these.
_LISTS: dict[str, dict[str, str | Menu]] = {
    "Weights files": {
        **{name: f"tools:{name}" for name in _TOOLS.split()},
        "print": "tools:print_",
    },
    "Short forms, and others": {
        "detect": "detector.test:detect",
        "classify": "classifier.predict:classify",
        "yolo": _like_detector("yolo", "Pascal VOC"),
        "coco": _like_detector("coco", "COCO"),
        "ops": "measure:ops",
        "compile": "compiling:compile_",
        "help": "about:help_",
        **{name: f"about:{name}" for name in ("version", "cfglayers", "imtest")},
    },
}
_ABSENT = (
    *("go", "cifar", "art", "super", "tag", "regressor", "segmenter", "isegmenter", "lsd", "captcha", "dice"),
    *("writing", "compare", "voxel", "vid", "oneoff", "oneoff2", "mkimg", "3d"),
)
_ALIASES = {"calcanchors": "calc_anchors"}  # hank-ai's


class Group(click.Group):
    """A menu as a group of Click's, which imports a command when it is asked for."""

    def __init__(self, name: str, menu: Menu) -> None:
        settings = {"help_option_names": HELP_FLAGS}
        super().__init__(name, help=menu.help, options_metavar="", context_settings=settings)
        self.menu = menu

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.menu.entries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = self.menu.entries.get(cmd_name)
        if not isinstance(entry, str):
            return Group(cmd_name, entry) if entry else None
        module, attribute = entry.split(":")
        return getattr(importlib.import_module(f"{__package__}.commands.{module}"), attribute)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """darknet allows flags before the command, so the command is moved to the front."""
        flagged = [word.startswith("-") for word in args]
        entries = self.menu.entries
        # A word after a flag may be that flag's value, so it only counts if it names a command.
        for i, word in enumerate(args):
            if name := word if word in entries else _ALIASES.get(word):
                return super().parse_args(ctx, [name, *args[:i], *args[i + 1 :]])
            if word in self.menu.absent and not ctx.resilient_parsing:
                absent = f"{ctx.command_path} {word}".partition(" ")[2]
                raise PydnError(f"pydn does not have darknet's `{absent}`")
            if not (flagged[i] or (i and flagged[i - 1]) or ctx.resilient_parsing):
                fix = did_you_mean(word, entries) or f"`{ctx.command_path} -help` lists them."
                raise PydnError(f"{ctx.command_path} has no command {word}", fix=fix)
        return super().parse_args(ctx, args)


class Root(Group):
    """The `pydn` command, whose help lists the others in sections."""

    def __init__(self) -> None:
        entries = {name: entry for group in (_SECTIONS | _LISTS).values() for name, entry in group.items()}
        super().__init__("pydn", Menu("Run and train darknet models.", entries, _ABSENT))
        click.version_option(__version__, "-version", "--version", message="pydn %(version)s")(self)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(heading):
                rows = [(f"{name:10}", c.get_short_help_str(64)) for name, c in commands.items() if c]
                formatter.write_dl(rows)
        for heading, names in _LISTS.items():
            with formatter.section(heading):
                formatter.write_text(", ".join(names))
