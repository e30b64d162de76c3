"""`pydn import`, on narrow networks that a few lines of NumPy run as PyTorch would."""

import json
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import errors
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

import pydn
from tests.colours import write_plain
from tests.squares import write_squares

MEAN, STD = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.4])
CONFIG = {
    "architecture": "resnet18",
    "label_names": ["one", "two", "three"],
    "pretrained_cfg": {"mean": MEAN.tolist(), "std": STD.tolist(), "input_size": [3, 64, 96]},
}


def windows(x, size, stride, padding, fill=0):
    padded = np.pad(x, [(0, 0), (padding, padding), (padding, padding)], constant_values=fill)
    return sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]


class ResNet:
    """Runs one image, making up each tensor as it is needed, under timm's name for it."""

    stem, widths, depths, expansion = 4, (4, 8, 12, 16), (2, 2, 2, 2), 2

    def __init__(self, bottleneck=False, deep=False, groups=1):
        self.bottleneck, self.deep, self.groups = bottleneck, deep, groups
        self.rng, self.tensors = np.random.default_rng(0), {}
        self.image = self.rng.random((3, 64, 96), np.float32)
        x = (self.image - MEAN[:, None, None]) / STD[:, None, None]
        if deep:
            x = self.unit(x, "conv1.0", "conv1.1", 4, 3, 2).clip(0)
            x = self.unit(self.unit(x, "conv1.3", "conv1.4", 4, 3).clip(0), "conv1.6", "bn1", 4, 3)
        else:
            x = self.unit(x, "conv1", "bn1", self.stem, 7, 2)
        x = windows(x.clip(0), 3, 2, 1, -np.inf).max((3, 4))
        for stage, (width, depth) in enumerate(zip(self.widths, self.depths, strict=True), 1):
            for block in range(depth):
                x = self.block(x, f"layer{stage}.{block}", width, stride=1 if block else min(stage, 2))
        self.features = x
        self.logits = self.new("fc.weight", 3, len(x)) @ x.mean((1, 2)) + self.new("fc.bias", 3)

    def block(self, x, name, width, stride):
        steps = [(width, 3, stride), (width, 3)]
        if self.bottleneck:
            steps = [(width, 1), (width, 3, stride, self.groups), (self.expansion * width, 1)]
        y = x
        for i, step in enumerate(steps, 1):
            y = self.unit(y.clip(0), f"{name}.conv{i}", f"{name}.bn{i}", *step)
        if x.shape != y.shape and self.deep:
            x = windows(x, stride, stride, 0).mean((3, 4))
            x = self.unit(x, f"{name}.downsample.1", f"{name}.downsample.2", len(y), 1)
        elif x.shape != y.shape:
            x = self.unit(x, f"{name}.downsample.0", f"{name}.downsample.1", len(y), 1, stride)
        return (x + y).clip(0)

    def unit(self, x, convolution, norm, filters, size, stride=1, groups=1):
        kernel = self.new(f"{convolution}.weight", filters, len(x) // groups, size, size)
        parts = zip(
            np.split(kernel, groups), np.split(windows(x, size, stride, size // 2), groups), strict=True
        )
        y = np.concatenate([np.einsum("fcij,chwij->hwf", *part, optimize=True) for part in parts], -1)
        mean, scale, bias = (
            self.new(f"{norm}.{term}", filters) for term in ("running_mean", "weight", "bias")
        )
        variance = self.tensors[f"{norm}.running_var"] = self.rng.uniform(0.5, 2, filters).astype(np.float32)
        self.tensors[f"{norm}.num_batches_tracked"] = np.array(1)
        return ((y - mean) / np.sqrt(variance + 1e-5) * scale + bias).transpose(2, 0, 1)

    def new(self, name, *shape):
        self.tensors[name] = self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        return self.tensors[name]


class ResNet50(ResNet):
    stem, widths, depths, expansion = 64, (64, 128, 256, 512), (3, 4, 6, 3), 4


def swish(x):
    return x / (1 + np.exp(-x))


class EfficientNet(ResNet):
    def __init__(self):
        self.rng, self.tensors = np.random.default_rng(0), {}
        self.image = self.rng.random((3, 64, 96), np.float32)
        x = (self.image - MEAN[:, None, None]) / STD[:, None, None]
        x = swish(self.unit(x, "conv_stem", "bn1", 6, 3, 2))
        for stage, stride in enumerate((1, 2, 2, 2, 1, 2, 1)):
            x = self.block(x, f"blocks.{stage}.0", 4 + stage, stride)
            x = x + self.block(x, f"blocks.{stage}.1", 4 + stage, 1)
        x = swish(self.unit(x, "conv_head", "bn2", 12, 1)).mean((1, 2))
        self.logits = self.new("classifier.weight", 3, 12) @ x + self.new("classifier.bias", 3)

    def block(self, x, name, width, stride):
        widens = not name.startswith("blocks.0")
        if widens:
            x = swish(self.unit(x, f"{name}.conv_pw", f"{name}.bn1", 2 * len(x), 1))
        x = swish(self.unit(x, f"{name}.conv_dw", f"{name}.bn{1 + widens}", len(x), 5, stride, len(x)))
        squeezed = swish(self.linear(x.mean((1, 2)), f"{name}.se.conv_reduce", 2))
        x = x / (1 + np.exp(-self.linear(squeezed, f"{name}.se.conv_expand", len(x))))[:, None, None]
        return self.unit(x, f"{name}.conv_pw{'l' * widens}", f"{name}.bn{2 + widens}", width, 1)

    def linear(self, x, name, outputs):
        return self.new(f"{name}.weight", outputs, len(x), 1, 1)[..., 0, 0] @ x + self.new(
            f"{name}.bias", outputs
        )


@pytest.fixture(scope="module")
def plain():
    return ResNet()


def save(tensors, **config):
    Path("saved").mkdir(exist_ok=True)
    save_file(tensors, "saved/model.safetensors")
    Path("saved/config.json").write_text(json.dumps(CONFIG | config))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Every repository is the folder saved/. Holds the names that were asked for."""
    asked = []

    def download(repository, name, revision):
        asked.append((repository, name))
        if not Path("saved", name).exists():
            raise errors.LocalEntryNotFoundError(name)
        return f"saved/{name}"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setenv("PYDN_OFFLINE", "0")
    monkeypatch.setattr("pydn.models.download.models_folder", lambda: tmp_path / "models")
    return asked


@pytest.mark.parametrize(
    ("architecture", "make"),
    [
        ("resnet18", ResNet),
        ("resnet50", lambda: ResNet(bottleneck=True)),
        ("resnext50d_32x4d", lambda: ResNet(bottleneck=True, deep=True, groups=2)),
        ("efficientnet_b1", EfficientNet),
    ],
)
def test_logits_match(cli, architecture, make):
    model = make()
    save(model.tensors, architecture=architecture)
    assert cli("import", "saved").out.split() == ["saved.cfg", "saved.weights", "saved.names", "saved.data"]
    net = pydn.load("saved", device="numpy")
    np.testing.assert_allclose(net.trace(model.image[None])[-2][0], model.logits, rtol=1e-4, atol=1e-4)
    assert net.classify(model.image.transpose(1, 2, 0))[0].name in CONFIG["label_names"]


def test_a_bare_file_is_taken_for_imagenets_with_a_notice(cli, plain):
    save_file(plain.tensors, "bare.safetensors")
    result = cli("import", "bare.safetensors", "-out", "out/")
    assert "ImageNet's normalisation" in result.err
    assert "width=224" in Path("out/bare.cfg").read_text()
    assert Path("out/bare.names").read_text().split() == ["0", "1", "2"]


def test_without_a_classifier_it_is_a_backbone(cli, plain):
    save({name: tensor for name, tensor in plain.tensors.items() if not name.startswith("fc.")})
    assert cli("import", "saved", "-out", "body").out.split() == ["body.cfg", "body.weights"]


def test_overwriting_needs_force(cli, plain):
    save(plain.tensors)
    assert [cli("import", "saved", *flags).status for flags in ([], [], ["-force"])] == [0, 1, 0]


def test_from_the_hub(cli, plain, hub):
    assert "pydn import FOLDER" in cli("import", "timm/resnet18.a1_in1k").err
    save(plain.tensors)
    assert "resnet18.a1_in1k.weights" in cli("import", "timm/resnet18.a1_in1k").out


def test_another_architecture_is_refused_before_its_tensors_are_fetched(cli, plain, hub):
    save(plain.tensors, architecture="vit_base_patch16_224")
    assert "vit_base_patch16_224 cannot be imported" in cli("import", "timm/vit").err
    assert hub == [("timm/vit", "config.json")]


def test_the_default_classifier_is_fetched_once(cli, plain, hub):
    save(plain.tensors)
    write_plain("a.png", 9)
    assert [cli("classify", "a.png", "-device", "numpy").out.count("three: ") for _ in range(2)] == [1, 1]
    assert hub == [("timm/resnet18.a1_in1k", name) for name in ("config.json", "model.safetensors")]


def test_full_effort_starts_from_the_features_of_detrs_backbone_and_fetches_it_once(cli, hub):
    model = ResNet50(bottleneck=True)
    body = {name: tensor for name, tensor in model.tensors.items() if not name.startswith("fc.")}
    others = {"bbox_predictor.layers.0.bias": np.ones(4)}
    save({f"model.backbone.conv_encoder.model.{name}": tensor for name, tensor in body.items()} | others)
    write_squares(Path("set"))
    for flags in (["-effort", "full"], ["-template", "large-detector", "-force"]):
        assert "1100 iterations from DETR's ResNet-50" in cli("new", "set", *flags).out
    assert hub == [("facebook/detr-resnet-50", "model.safetensors")]

    usual = (model.image.T - MEAN) / STD * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406)
    net = pydn.load("set/set.cfg", "set/set_pretrained.weights", device="numpy")
    features = net.trace(usual.T[None].astype(np.float32))[74][0]
    np.testing.assert_allclose(features, model.features.ravel(), atol=1e-4 * model.features.max())


@pytest.mark.parametrize(
    ("tensors", "config", "message"),
    [
        ({"layer1.0.se.fc1.weight": np.ones(1)}, {}, "has no tensor layer1.0.se.fc1.weight"),
        ({"bn1.bias": np.ones(5)}, {}, "bn1.bias has the unexpected shape"),
        ({"fc.bias": np.full(3, np.nan)}, {}, "fc.bias holds NaN"),
        ({}, {"architecture": "tf_efficientnet_b0"}, "tf_efficientnet_b0 cannot be imported"),
        ({}, {"architecture": "efficientnet_b0"}, "not a plain timm EfficientNet"),
        ({}, {"global_pool": "max"}, "its own global_pool"),
        ({}, {"pretrained_cfg": {"std": [0, 0, 0]}}, "not the config.json of a timm model"),
    ],
)
def test_what_would_compute_something_else_is_refused(cli, plain, tensors, config, message):
    save(plain.tensors | tensors, **config)
    assert message in cli("import", "saved").err
    assert not list(Path().glob("saved.*"))


def test_a_pickle_is_never_opened(cli):
    Path("model.pth").write_bytes(b"\x80\x02}q\x00.")
    assert "pickles, which pydn never opens" in cli("import", "model.pth").err
