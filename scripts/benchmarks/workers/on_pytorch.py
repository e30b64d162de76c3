"""PyTorch in eager mode, channels-last. For inference, batch norm is folded into the convolutions."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.workers import Task, numbered

_ACTIVATIONS = {
    "linear": nn.Identity,
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "relu": lambda: nn.ReLU(inplace=True),
    "mish": lambda: nn.Mish(inplace=True),
}
_NORM_TERMS = {
    "weight": "scales",
    "bias": "biases",
    "running_mean": "rolling means",
    "running_var": "rolling variances",
}


class Darknet(nn.Module):
    """From what `write_description` saves. In training, the heads pass their inputs on."""

    def __init__(self, description: str) -> None:
        super().__init__()
        arrays = np.load(description)
        self.layers = json.loads(arrays["layers"].item())
        self.convolutions = nn.ModuleDict(
            {
                str(index): _convolution(layer, lambda name, index=index: arrays.get(f"{index} {name}"))
                for index, layer in enumerate(self.layers)
                if layer["kind"] == "convolutional"
            }
        )
        self.last_reader = {source: i for i, layer in enumerate(self.layers) for source in layer["sources"]}

    def forward(self, x: Tensor) -> list[Tensor]:
        values, heads = {-1: x.contiguous(memory_format=torch.channels_last)}, []
        for index, layer in enumerate(self.layers):
            y = values[index] = self._run(index, layer, *(values[source] for source in layer["sources"]))
            heads += [y] * (layer["kind"] == "yolo")
            for source in layer["sources"]:
                if self.last_reader[source] == index:
                    values.pop(source, None)
        return heads or [y]

    def fold(self) -> None:
        for block in self.convolutions.values():
            if isinstance(block[1], nn.BatchNorm2d):
                block[0] = nn.utils.fuse_conv_bn_eval(block[0], block.pop(1))

    def start_training(self) -> torch.optim.Optimizer:
        self.train()
        for block in self.convolutions.values():
            block.train(block[0].weight.requires_grad)  # a frozen layer keeps its statistics too
        return torch.optim.SGD(self.parameters(), 1e-5, momentum=0.9, weight_decay=5e-4, fused=True)

    def _run(self, index: int, layer: dict[str, Any], x: Tensor, *others: Tensor) -> Tensor:
        match layer:
            case {"kind": "convolutional"}:
                return self.convolutions[str(index)](x)
            case {"kind": "maxpool", "size": size, "stride": stride, "before": before, "after": after}:
                if before != after and stride == 1:
                    x, before = functional.pad(x, [before, after] * 2, value=-torch.inf), 0
                return functional.max_pool2d(x, size, stride, before, ceil_mode=after > before)
            case {"kind": "route", "groups": groups, "group_id": part}:
                parts = [source.chunk(groups, 1)[part] if groups > 1 else source for source in (x, *others)]
                return torch.cat(parts, 1) if others else parts[0]
            case {"kind": "shortcut", "activation": activation}:
                return _ACTIVATIONS[activation]()(x + others[0])
            case {"kind": "upsample", "stride": stride}:
                return functional.interpolate(x, scale_factor=stride)
            case {"kind": "dropout", "probability": probability}:
                return functional.dropout(x, probability, self.training)
            case {"kind": "avgpool"}:
                return functional.adaptive_avg_pool2d(x, 1)
            case {"kind": "softmax"}:
                return x.softmax(1)
            case {"kind": "yolo", "classes": classes, "scale_x_y": scale}:
                return x if self.training else _yolo(x, classes, scale)
        raise ValueError(f"PyTorch's side of the benchmark has no {layer}")


def forward(description: str, x: str, threads: int) -> Task:
    torch.set_num_threads(threads)
    net, given = Darknet(description).eval(), torch.from_numpy(np.load(x))
    net.fold()
    run = torch.inference_mode()(net.to(memory_format=torch.channels_last))
    return Task(lambda: run(given), numbered(y.numpy() for y in run(given)))


def train(description: str, batch: str, threads: int, half: bool = False) -> Task:
    torch.set_num_threads(threads)
    net, x = Darknet(description).to(memory_format=torch.channels_last), torch.from_numpy(np.load(batch)["x"])
    with torch.no_grad():
        outputs = numbered(y.numpy() for y in net.eval()(x[:1]))
    optimiser = net.start_training()

    def loss() -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            return sum(y.float().square().mean() for y in net(x))

    return Task(_stepper(optimiser, loss), outputs)


def forward_on_gpu(description: str, x: str, half: bool, threads: int) -> Task:
    """From the host to the host, like pydn's `forward`."""
    net, given = Darknet(description).eval(), torch.from_numpy(np.load(x))
    net.fold()
    dtype = torch.float16 if half else torch.float32
    net = _on_gpu(net).to(dtype)

    @torch.inference_mode()
    def run() -> list[np.ndarray]:
        return [y.float().contiguous().cpu().numpy() for y in net(given.cuda().to(dtype))]

    return Task(run, numbered(run()))


def train_on_gpu(description: str, batch: str, half: bool, threads: int) -> Task:
    net, x = _on_gpu(Darknet(description)), torch.from_numpy(np.load(batch)["x"])
    with torch.no_grad():
        outputs = numbered(y.cpu().numpy() for y in net.eval()(x[:1].cuda()))
    optimiser, scaler = net.start_training(), torch.amp.GradScaler(enabled=half)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.float16, enabled=half):
            heads = net(x.cuda())
        scaler.scale(sum(y.float().square().mean() for y in heads)).backward()
        scaler.step(optimiser)
        scaler.update()
        torch.cuda.synchronize()

    return Task(step, outputs)


def _on_gpu(net: Darknet) -> Darknet:
    """cuDNN uses TF32 by default, as pydn does."""
    torch.backends.cudnn.benchmark = True
    return net.cuda().to(memory_format=torch.channels_last)


def train_text(
    layers: list[tuple[str, list[float]]],
    weights: str,
    batch: str,
    steps: int,
    threads: int,
    half: bool = False,
) -> Task:
    """`layers` has the name and the arguments of each module."""
    torch.set_num_threads(threads)
    net = nn.ModuleList(getattr(nn, name)(*arguments) for name, arguments in layers)
    net.load_state_dict({name: torch.from_numpy(values) for name, values in np.load(weights).items()})
    given = np.load(batch)
    x = torch.from_numpy(given["x"]).unflatten(0, (steps, -1))
    targets = torch.from_numpy(given["truth"].argmax(1))

    @torch.autocast("cpu", torch.bfloat16, enabled=half)
    def logits() -> Tensor:
        y = x
        for module in net:
            y = module(y)[0] if isinstance(module, nn.RNNBase) else module(y)
        return y.flatten(0, 1).float()

    net.eval()
    outputs = numbered([logits().softmax(1).detach().numpy()])
    net.train()
    optimiser = torch.optim.Adam(net.parameters(), 1e-3, weight_decay=1e-5, fused=True)
    return Task(_stepper(optimiser, lambda: functional.cross_entropy(logits(), targets)), outputs)


def _stepper(optimiser: torch.optim.Optimizer, loss: Callable[[], Tensor]) -> Callable[[], None]:
    def step() -> None:
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    return step


def _convolution(layer: dict[str, Any], array: Callable[[str], np.ndarray | None]) -> nn.Sequential:
    kernel, groups, is_normalised = array("weights"), layer["groups"], array("scales") is not None
    filters, channels, size, _ = kernel.shape
    convolution = nn.Conv2d(
        channels * groups,
        filters,
        size,
        layer["stride"],
        layer["border"],
        groups=groups,
        bias=not is_normalised,
    )
    convolution.weight.data = torch.from_numpy(kernel)
    block = nn.Sequential(convolution)
    if is_normalised:
        block.append(norm := nn.BatchNorm2d(filters))
        for term, name in _NORM_TERMS.items():
            getattr(norm, term).data = torch.from_numpy(array(name))
    else:
        convolution.bias.data = torch.from_numpy(array("biases"))
    return block.append(_ACTIVATIONS[layer["activation"]]()).requires_grad_(not layer["frozen"])


def _yolo(x: Tensor, classes: int, scale: float) -> Tensor:
    x = x.unflatten(1, (-1, classes + 5))
    y = x.sigmoid()
    y[:, :, 2:4] = x[:, :, 2:4]
    if scale != 1:
        y[:, :, :2].mul_(scale).sub_((scale - 1) / 2)
    return y.flatten(1, 2)
