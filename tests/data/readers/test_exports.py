"""Real exports of labelling tools, against the boxes that they are known to hold."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

from pydn.data.readers import read_dataset

FORMS = {
    "coco-cvat": "COCO JSON",
    "coco-roboflow": "COCO JSON",
    "csv-tensorflow": "CSV",
    "cvat-yolo": "CVAT YOLO",
    "label-studio": "Label Studio YOLO",
    "labelme": "LabelMe",
    "roboflow-darknet": "Roboflow darknet",
    "voc-devkit": "Pascal VOC",
    "voc-labelimg": "Pascal VOC",
    "yolo-dict": "Ultralytics YOLO",
    "yolo-list": "Ultralytics YOLO",
    "yolo-polygons": "Ultralytics YOLO",
}
FILES = [
    "coco-cvat/annotations/instances_default.json",
    "cvat-yolo/obj.data",
    "label-studio/notes.json",
    "labelme/image_103.json",
    "voc-devkit/Annotations/20180928115506.xml",
    "yolo-dict/dataset.yaml",
]


def check(export, corpus, name):
    expected = json.loads((corpus / "exports" / f"{name}.expected.json").read_text())
    assert (export.form, export.names) == (FORMS[name], expected["names"])
    splits = expected.get("splits", {None: len(expected["boxes"])})
    assert Counter(sample.side for sample in export.samples) == splits
    assert sorted(sample.image.name for sample in export.samples) == sorted(expected["boxes"])
    for sample in export.samples:
        rows = [[export.names.index(name), *box] for name, *box in expected["boxes"][sample.image.name]]
        np.testing.assert_allclose(sample.labels, np.reshape(rows, (-1, 5)), atol=2e-6)
        assert sample.image.is_file()


@pytest.mark.parametrize("source", [*FORMS, *FILES])
def test_a_folder_or_its_describing_file(corpus, tmp_path, source):
    check(read_dataset(corpus / "exports" / source, tmp_path), corpus, source.split("/")[0])


@pytest.mark.parametrize("name", ["labelme", "yolo-list", "csv-tensorflow"])
def test_a_zip(corpus, tmp_path, name):
    shutil.make_archive(tmp_path / "set", "zip", corpus / "exports", name)
    check(read_dataset(tmp_path / "set.zip", tmp_path / "store"), corpus, name)


@pytest.mark.parametrize("name", ["aquarium", "bccd", "chess"])
def test_a_darknet_set_is_no_export(corpus, tmp_path, name):
    assert read_dataset(corpus / "datasets" / name, tmp_path).form == "darknet"
