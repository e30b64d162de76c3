"""Filling the kernel cache without making a first short run wait for it.

Such a run leaves a note in the cache, and a process that compiles. If a later run finds an old note and no
kernels, that process has died, as all do when a container's command ends, and the run compiles them itself.
"""

import atexit
import logging
import os
import subprocess
import sys
import time
from pathlib import Path

from pydn.backends.cpu import library
from pydn.errors import PydnError
from pydn.files.cache import cache_folder
from pydn.files.writing import replacing

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 60  # for which a note means that the kernels are on their way
_KERNEL_BYTES = 2**19  # more than those of inference take


def can_do_without_kernels() -> bool:
    """Return whether a short run should take the reference backend, and if so arrange for later runs."""
    if library.has_inference_kernels():
        return False
    try:
        note = library.kernel_folder() / "wanted"
        if not note.exists():
            _leave_note(note)
            _compile_for_later(note)
        elif abs(time.time() - note.stat().st_mtime) > _PATIENCE_SECONDS:
            _leave_note(note)
            library.fill_cache(library.FOR_INFERENCE)
            return False
    except (OSError, PydnError) as error:
        log.warning("Later runs will be no faster than this one: %s", error)
    return True


def _leave_note(note: Path) -> None:
    """Write it as large as the kernels at first, so that nothing is compiled for a disk that is too full."""
    with replacing(note, durable=False) as file:
        file.write(bytes(_KERNEL_BYTES))
        file.truncate(0)


def _compile_for_later(note: Path) -> None:
    """When this process ends, start one that compiles what inference needs. Nothing waits for it."""
    if _is_the_main_process():
        os.utime(note, (0, 0))
        log.info("This run does without compiled kernels. In a Dockerfile, add `RUN pydn compile`.")
        return
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    cache = str(cache_folder().absolute())
    atexit.register(library.start_module, __name__, cache, **silent, start_new_session=True)
    log.info("Kernels will be compiled in the background. In a container, run `pydn compile` instead.")


def _is_the_main_process() -> bool:
    """Return whether this is a container's or a service's command, with whose end all else is killed."""
    return sys.platform == "linux" and 1 in (os.getpid(), os.getppid())


if __name__ == "__main__":
    os.environ["PYDN_CACHE"] = sys.argv[1]
    library.fill_cache(library.FOR_INFERENCE, only_if_kept=True)
