"""The entry point: finds the command, runs it, and turns any failure into a message and an exit status."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from pydn.cli.menu import Root
from pydn.cli.support import console, ranks, streams
from pydn.errors import PydnError
from pydn.signals import catching_signals, stopped_status

FAILED = 1
MISUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    with console.attached(), catching_signals(interrupt=True) as caught:
        try:
            status: Any = Root().main(
                list(arguments), "pydn", standalone_mode=False, windows_expand_args=False, obj=arguments
            )
            sys.stdout.flush()
            ranks.leave()
            return status or (FAILED if console.failures else 0)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return MISUSED
        except click.UsageError as error:
            ranks.report_failure(error.format_message())
            return MISUSED
        except PydnError as error:
            ranks.report_failure(error)
            return FAILED
        except MemoryError:
            ranks.report_failure("there is not enough memory for this.")
            return FAILED
        except BrokenPipeError:
            raise
        except OSError as error:  # such as a full disk behind stdout
            ranks.report_failure(PydnError(str(error.strerror or error).lower(), path=error.filename))
            return FAILED
        except (click.Abort, KeyboardInterrupt):
            return stopped_status(caught)


def _put_off_garbage_collection() -> None:
    """The first objects come from imports and live to the end, so seeking garbage among them is a waste."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    gc.callbacks.append(lambda phase, info: gc.set_threshold(*usual))
    atexit.register(gc.freeze)


def main() -> None:
    """Prepare the process, run its command line, and exit."""
    # OpenBLAS's idle threads would spin on the cores that pydn's own need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    _put_off_garbage_collection()
    streams.prepare()
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        status = PIPE_CLOSED
    try:
        sys.stdout.flush()
    except OSError:
        streams.discard_stdout()
    sys.exit(status)
