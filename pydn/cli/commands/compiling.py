"""`compile`."""

from collections.abc import Sequence

from pydn.backends.cpu import library
from pydn.cli.support import console
from pydn.cli.support.flags import command, expect_none
from pydn.files.writing import make_folder
from pydn.progress import tracked


@command("compile")
def compile_(words: Sequence[str]) -> None:
    """

    Compile all kernels for this processor now, as in a Dockerfile.

    Otherwise each is compiled when it is first needed. They are kept in the cache, which PYDN_CACHE names.
    """
    expect_none(words)
    make_folder(library.kernel_folder())
    for units in tracked(library.usable_sets(), "set"):
        library.fill_cache(units)
    console.result(f"The kernels are in {library.kernel_folder()}.")
