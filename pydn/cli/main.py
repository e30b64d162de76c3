"""The entry point: finds the command, runs it, and turns any failure into a message and an exit status."""

import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from pydn.cli import console
from pydn.cli.flags import HELP_FLAGS
from pydn.errors import PydnError, did_you_mean

Commands = dict[str, "str | tuple[str, Commands]"]

# Each is module:attribute in this package, so that a command imports only what it needs, or a group.
COMMANDS: Commands = {
    "detector": (
        "Find objects in images; train and score detectors.",
        {
            "test": "detect:test",
            "train": "detector_train:train",
            "map": "detector_score:map_",
            "valid": "detector_score:valid",
            "recall": "detector_score:recall",
            "calc_anchors": "anchors:calc_anchors",
        },
    ),
    "detect": "detect:detect",
    "classifier": (
        "Name what an image shows; train and score classifiers.",
        {
            "predict": "classify:predict",
            "train": "classifier_train:train",
            "valid": "classifier_score:valid",
            "test": "classifier_score:test",
            "label": "classifier_score:label",
        },
    ),
    "classify": "classify:classify",
    "rnn": (
        "Generate text; train and score text models.",
        {"generate": "rnn:generate", "train": "rnn:train", "valid": "rnn:valid", "vec": "rnn:vec"},
    ),
    "nightmare": "nightmare:nightmare",
    "new": "new:new",
    "check": "check:check",
    "train": "any_task:train",
    "test": "any_task:test",
    "models": "models:models",
    "import": "importing:import_",
    "export": "export:export",
    "ops": "measure:ops",
    "speed": "measure:speed",
}

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


class Group(click.Group):
    def __init__(self, name: str, help: str, entries: Commands) -> None:
        super().__init__(
            name, help=help, options_metavar="", context_settings={"help_option_names": HELP_FLAGS}
        )
        self.entries = entries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.entries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = self.entries.get(cmd_name)
        if not isinstance(entry, str):
            return entry and Group(cmd_name, *entry)
        module, attribute = entry.split(":")
        return getattr(importlib.import_module(f"{__package__}.{module}"), attribute)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """darknet allows flags before the command, so the command is moved to the front."""
        flagged = [word.startswith("-") for word in args]
        # A word after a flag may be that flag's value, so it only counts if it names a command.
        for i, word in enumerate(args):
            if word in self.entries:
                return super().parse_args(ctx, [word, *args[:i], *args[i + 1 :]])
            if not (flagged[i] or (i and flagged[i - 1]) or ctx.resilient_parsing):
                fix = did_you_mean(word, self.entries) or f"It has {', '.join(self.entries)}."
                raise PydnError(f"{ctx.command_path} has no command {word}", fix=fix)
        return super().parse_args(ctx, args)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    root = Group("pydn", "Run and train darknet models.", COMMANDS)
    click.version_option(None, "-version", "--version", package_name="pydn", message="pydn %(version)s")(root)
    with console.showing_notices():
        try:
            status: Any = root.main(list(arguments), "pydn", standalone_mode=False, windows_expand_args=False)
            sys.stdout.flush()
            return status or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return MISUSED
        except click.UsageError as error:
            console.report(error.format_message())
            return MISUSED
        except PydnError as error:
            console.report(error)
            return FAILED
        except MemoryError:
            console.report("there is not enough memory for this.")
            return FAILED
        except BrokenPipeError:
            raise
        except OSError as error:  # such as a full disk behind stdout
            console.report(PydnError(str(error.strerror or error).lower(), path=error.filename))
            return FAILED
        except click.Abort:
            return INTERRUPTED


def main() -> None:
    # OpenBLAS's idle threads would spin on the cores that pydn's own need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Most objects come from imports and live to the end, so looking for garbage among them is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        # Names and paths in any script, or in no encoding at all, must not stop a run.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="surrogateescape" if stream.encoding == "utf-8" else "backslashreplace")
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        status = PIPE_CLOSED
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
    sys.exit(status)
