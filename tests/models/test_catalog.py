import csv
import hashlib
import re
import shutil
from pathlib import Path

import pytest

from pydn.formats.cfg import read_cfg
from pydn.models.bundled import bundled
from pydn.models.catalog import MODELS, DarknetModel
from pydn.models.download import fetch, is_cached, models_folder

PUBLISHED = [model for model in MODELS.values() if isinstance(model, DarknetModel)]
STOCK = [model for model in PUBLISHED if isinstance(model.cfg, Path)]
REMOTES = [remote for model in PUBLISHED for remote in model.remotes]


def test_remote_files_are_pinned_and_do_not_collide_in_the_cache():
    assert len({remote.name for remote in REMOTES}) == len(REMOTES)
    for remote in REMOTES:
        assert remote.urls and all(url.startswith("https://") for url in remote.urls)
        assert re.fullmatch("[0-9a-f]{64}", remote.sha256)


def test_every_model_is_documented():
    page = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
    assert [name for name in MODELS if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize("model", STOCK, ids=lambda model: model.name)
def test_bundled_cfg_has_a_name_for_each_class(model):
    classes = read_cfg(bundled(model.cfg))[-1].options["classes"].value
    assert len(bundled(model.names).read_text().splitlines()) == int(classes)


@pytest.mark.parametrize("model", STOCK, ids=lambda model: model.name)
def test_weights_are_the_size_that_darknet_writes(corpus, model):
    with (corpus / "cfgs/sizes.tsv").open() as file:
        sizes = {row["cfg"]: row["weights_bytes"] for row in csv.DictReader(file, delimiter="\t")}
    assert model.size == int(sizes[f"alexeyab/{model.name}.cfg"])


@pytest.mark.parametrize("name", ["yolo-fastest-1.1", "yolo-fastest-1.1-xl", "yoloface-500k-v2"])
def test_published_files_pass_their_checksums(corpus, tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYDN_CACHE", str(tmp_path))
    published = corpus / "models" / name
    models_folder().mkdir()
    for suffix in ("cfg", "weights"):
        shutil.copy(published / f"{name}.{suffix}", models_folder())
    # This comes first so that `fetch` can never reach for the real URL.
    assert is_cached(MODELS[name])
    files = fetch(MODELS[name])
    assert files.names.read_text().splitlines() == (published / f"{name}.names").read_text().splitlines()


@pytest.mark.parametrize("name", ["yolov2-tiny", "yolov2", "yolov3-spp", "yolov7"])
def test_stock_cfgs_pass_their_checksums(corpus, name):
    stock = (corpus / f"cfgs/alexeyab/{name}.cfg").read_bytes()
    assert (len(stock), hashlib.sha256(stock).hexdigest()) == (MODELS[name].cfg.size, MODELS[name].cfg.sha256)
