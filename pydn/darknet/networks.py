"""Loading a network and its names, and running it."""

import ctypes
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.fork_safety import delaying_forks
from pydn.backends.geometry import Array, unflatten
from pydn.darknet.images import IMAGE, AnyPath, floats
from pydn.formats.lists import read_names
from pydn.models.bundled import is_bundled
from pydn.models.choice import data_named, model_named
from pydn.models.files import ModelFiles
from pydn.models.names import with_data
from pydn.network.network import Network
from pydn.tasks.devices import Hardware
from pydn.tasks.model import Model, Options, load_model
from pydn.vision.fitting import Mode, fit

_hardware = Hardware()


@dataclass
class Handle:
    """What darknet's pointer to a network stands for."""

    network: Network
    skipped: set[int] = field(default_factory=set)  # classes
    # Of the last prediction, for `get_network_boxes`:
    head_inputs: list[Array] = field(default_factory=list)
    stretched: bool = False

    @delaying_forks()
    def run(self, x: Array, stretched: bool = False) -> NDArray[np.float32]:
        """The last output, as a row for each of the input's."""
        network = self.network
        wanted = [head.sources[0] for head in network.graph.detectors] + [network.graph.outputs[-1].index]
        with network.infer(x, wanted) as (*head_inputs, last):
            self.head_inputs = [one.copy() for one in head_inputs]
            self.stretched = stretched
            return network.backend.export(last)

    def run_on_floats(self, data: Any, rows: int) -> NDArray[np.float32]:
        shape = self.network.graph.input_shape
        return self.run(unflatten(floats(data, rows * shape.size).reshape(rows, -1), shape))

    @delaying_forks()
    def run_on_image(self, image: IMAGE, mode: Mode) -> NDArray[np.float32]:
        height, width, channels, _ = self.network.graph.input_shape
        fitted = fit(image.rgb(), width, height, channels, mode, self.network.backend)
        is_stretched = mode == "stretch" and (image.w, image.h) != (width, height)
        return self.run(fitted.pixels[None], is_stretched)[0]


class METADATA(NamedTuple):
    """The class names of a .data file."""

    classes: int
    names: list[bytes]


def set_gpu(index: int) -> None:
    """Choose the card for the networks that are loaded from now on. Below 0, it is the CPU."""
    global _hardware
    _hardware = Hardware(card=index) if index >= 0 else Hardware("cpu")


@delaying_forks()
def trained_model(cfg: AnyPath, weights: AnyPath | None, data: AnyPath | None = None) -> Model:
    """Load a model that has all of its weights."""
    files = model_named(os.fsdecode(cfg), os.fsdecode(weights) if weights else None)
    if data is not None:
        files = with_data(files, data_named(os.fsdecode(data)))
    return load_model(files, Options(_hardware)).trained()


def load_net(cfg: AnyPath, weights: AnyPath | None, clear: int = 0, batch_size: int = 1) -> Handle:
    """Load a network. `clear` and `batch_size` have no effect, since it takes batches of any size."""
    return Handle(trained_model(cfg, weights).network)


def load_meta(path: AnyPath) -> METADATA:
    """The class names that a .data file points to. Of more than its `classes`, the first are taken."""
    data = data_named(os.fsdecode(path))
    file = with_data(ModelFiles(data.path), data).names
    if file is None:
        raise data.section.error("this file has no `names`", fix="Add a line such as names=obj.names.")
    names = read_names(file, data.classes, may_have_more=not is_bundled(file))
    return METADATA(len(names), [name.encode() for name in names])


def network_width(net: Handle) -> int:
    """The width of the network's input."""
    return net.network.graph.input_shape.width


def network_height(net: Handle) -> int:
    """The height of the network's input."""
    return net.network.graph.input_shape.height


def network_dimensions(net: Handle, *into: Any) -> tuple[int, int, int]:
    """Width, height and channels, which are also written to any three `c_int`s."""
    sides = network_width(net), network_height(net), net.network.graph.input_shape.channels
    for target, side in zip(into, sides, strict=False):
        write_int(target, side)
    return sides


def write_int(target: Any, value: int) -> None:
    """Write a number to a `c_int`, or through a pointer or a reference to one."""
    address = ctypes.POINTER(ctypes.c_int)
    ctypes.cast(address.from_param(target), address)[0] = value


def predict(net: Handle, data: Any) -> NDArray[np.float32]:
    """The last layer's output for one input, which is floats in darknet's order."""
    return net.run_on_floats(data, 1)[0]


def predict_image(network: Handle, image: IMAGE) -> NDArray[np.float32]:
    """The last layer's output, with the image stretched to the network's size."""
    return network.run_on_image(image, "stretch")


def predict_image_letterbox(net: Handle, image: IMAGE) -> NDArray[np.float32]:
    """The last layer's output, with the image kept in proportion."""
    return net.run_on_image(image, "letterbox")


def reset_rnn(net: Handle) -> None:
    """Make the recurrent layers forget what they have seen."""
    net.network.reset_state()


def add_skipped_class(net: Handle, class_id: int) -> None:
    """Leave a class out of the detections."""
    net.skipped.add(class_id)


def del_skipped_class(net: Handle, class_id: int) -> None:
    """Report a class again."""
    net.skipped.discard(class_id)


def clear_skipped_classes(net: Handle) -> None:
    """Report all classes again."""
    net.skipped.clear()


load_net_custom = load_net
network_predict = predict
