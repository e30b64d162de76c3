from pathlib import Path

import pytest

from tests.projects import world


@pytest.fixture
def new(cli):
    """Runs `pydn new` for the project p, with a tiny network, and requires it to succeed."""

    def new(source="set", *flags, out="p", cfg=world.DETECTOR_CFG):
        Path("t.cfg").write_text(cfg)
        run = cli("new", source, "-out", out, "-template", "t.cfg", "-width", 32, *flags)
        assert run.status == 0, run.err
        return run

    return new


@pytest.fixture
def update(cli):
    def update(source=None, *flags, out="p"):
        run = cli("new", *([source, "-out"] if source else []), out, "-update", *flags)
        assert run.status == 0, run.err
        return run

    return update


@pytest.fixture
def train(cli):
    def train(*words, out="p"):
        run = cli("train", out, *words, "-epochs", 1, "-srand", 1, "-device", "numpy")
        assert run.status == 0, run.err
        return run

    return train
