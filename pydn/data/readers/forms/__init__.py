"""The forms in which labelling tools export a set. Each is a module here that defines its `FORM`."""

from importlib import import_module

from pydn.data.readers.collector import Form
from pydn.data.readers.documents import File

_MODULES = (  # of two forms in one folder, the earlier is read
    "ultralytics",
    "cvat_yolo",
    "roboflow_darknet",
    "label_studio_yolo",
    "coco",
    "cvat_xml",
    "label_studio_json",
    "voc",
    "labelme",
    "table",
)

FORMS: tuple[Form, ...] = tuple(import_module(f"{__name__}.{module}").FORM for module in _MODULES)


def form_of(file: File) -> Form | None:
    return next((form for form in FORMS if form.describes(file)), None)
