"""A process of low priority, so that no network ever makes the page wait."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from pydn import errors
from pydn.errors import PydnError

Result = TypeVar("Result")

_NICENESS = 10


class StoppedError(PydnError):
    """A worker was stopped on purpose before it answered."""


class Worker:
    """Calls functions in a process of its own, one at a time. The process starts when it is first needed."""

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None
        self._turn = threading.Lock()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return what the function does. Whatever goes wrong there is a `PydnError` here."""
        with self._turn:
            _, pipe = running = self._running = self._running or _start()
            try:
                pipe.send((function, arguments))
                result = pipe.recv()
            except (EOFError, OSError):
                if self._running is not running:
                    raise StoppedError("the work was stopped") from None
                self._running = None
                raise PydnError("the model's process has ended, perhaps for lack of memory") from None
        if isinstance(result, PydnError):
            raise result
        return result

    def stop(self) -> None:
        """End the process at once. Projects and checkpoints are safe from a kill."""
        running, self._running = self._running, None
        if running:
            process, _ = running
            process.kill()
            process.join()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, errors.speaks_of_flags), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection, speaks_of_flags: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all processes of a terminal
    _lower_priority()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    errors.speaks_of_flags = speaks_of_flags
    logging.getLogger("pydn").addHandler(logging.NullHandler())  # each round would repeat its notices
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pipe.recv()
            pipe.send(_outcome(function, arguments))


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except PydnError as error:
        return error
    except Exception as error:
        traceback.print_exc()
        return PydnError(repr(error))


def _lower_priority() -> None:
    if sys.platform == "win32":
        import psutil

        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(_NICENESS)


def _end_with_parent() -> None:
    """A parent that was killed could not stop its worker."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
