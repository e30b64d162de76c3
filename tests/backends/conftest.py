"""Guards around the memory that the tuned backend's kernels write."""

import numpy as np
import pytest

from pydn.backends.cpu import layout, program
from pydn.backends.cpu.backend import CpuBackend
from tests.backends.problems import (
    GUARD,
)


@pytest.fixture(scope="module")
def exact_scratch():
    """Give each thread just the scratch that its program asks for, and check that none writes past it."""
    make, call = program.Program.__init__, program.Program.__call__

    def make_with_guards(self, launches, threads):
        make(
            self,
            [one._replace(scratch=one.scratch + 256, workspace=one.workspace + 256) for one in launches],
            threads,
        )

    def call_and_check(self, *arrays):
        memory = layout.aligned_empty(self._workspace + self._threads * self._scratch)
        rooms = [memory[: self._workspace], *memory[self._workspace :].reshape(self._threads, -1)]
        for room in rooms:
            room[:-256], room[-256:] = np.nan, GUARD
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(program, "_memory", lambda size: memory)
            call(self, *arrays)
        assert all((room[-256:] == GUARD).all() for room in rooms)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(program.Program, "__init__", make_with_guards)
        patch.setattr(program.Program, "__call__", call_and_check)
        yield


@pytest.fixture
def guarded_outputs(monkeypatch):
    """Check that no kernel writes beside a tensor that the backend has made for it."""
    made = []

    def empty(self, *shape):
        made.append(np.full((3, *shape), GUARD, np.float32))
        return made[-1][1]

    def checked(self, planner, arrays, *settings):
        run(self, planner, arrays, *settings)
        assert all((room[::2] == GUARD).all() for room in made)
        made.clear()

    run = program.Programs.run
    monkeypatch.setattr(CpuBackend, "empty", empty)
    monkeypatch.setattr(program.Programs, "run", checked)
