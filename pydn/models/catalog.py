"""The models that pydn knows by name. docs/models.md says where each checksum comes from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Remote:
    """A file to download, and what it must turn out to be."""

    name: str
    folders: tuple[str, ...]  # the URLs that hold it, in the order to try them
    size: int
    sha256: str

    @property
    def urls(self) -> list[str]:
        return [f"{folder}/{self.name}" for folder in self.folders]


# A path names a bundled file, as "cfg/yolov4.cfg" does.
FileSource = Path | Remote


@dataclass(frozen=True)
class DarknetModel:
    """A model that is published as darknet's own files."""

    name: str
    task: Literal["detector", "classifier"]
    summary: str
    cfg: FileSource
    weights: FileSource
    names: FileSource

    @property
    def remotes(self) -> list[Remote]:
        return [source for source in (self.cfg, self.weights, self.names) if isinstance(source, Remote)]

    @property
    def size(self) -> int:
        """The bytes that first use downloads."""
        return sum(remote.size for remote in self.remotes)


@dataclass(frozen=True)
class HubModel:
    """A timm model, or one that is built on such a model. It is converted on first use."""

    name: str
    summary: str
    repository: str
    revision: str
    size: int
    task: Literal["classifier"] = "classifier"
    backbone: str = ""  # if only a ResNet within it is wanted, how the names of that one's tensors start


_PJREDDIE = ("https://data.pjreddie.com/files", "https://pjreddie.com/media/files")
_HANK_AI = "https://github.com/hank-ai/darknet/releases/download/v2.0"
_STOCK_CFGS = (
    "https://raw.githubusercontent.com/AlexeyAB/darknet/59596d7880f6504768df41d6daa586f5cb2b932f/cfg"
)
_ALEXEYAB = "https://github.com/AlexeyAB/darknet/releases/download"
_YOLO_FASTEST = (
    "https://raw.githubusercontent.com/dog-qiuqiu/Yolo-Fastest"
    "/96a2900d163196c396e73f3fdab04ca4dd9a2f70/ModelZoo/yolo-fastest-1.1_coco"
)
_YOLOFACE = (
    "https://raw.githubusercontent.com/dog-qiuqiu/MobileNet-Yolo"
    "/86c05bfc4e508d54a459a469faecc35a113454c1/yoloface-500k/v2"
)
_COCO_NAMES = Path("data/coco.names")

_MODELS = (
    DarknetModel(
        name="yolov2-tiny",
        task="detector",
        summary="YOLOv2-tiny: 80 COCO classes at 416x416",
        cfg=Remote(
            "yolov2-tiny.cfg",
            (_STOCK_CFGS,),
            1_488,
            "58e8f4390c8080a90a40f3b7ec5868ee9ae32519f3c08f57d104e494de04b34d",
        ),
        weights=Remote(
            "yolov2-tiny.weights",
            (*_PJREDDIE, _HANK_AI),
            44_948_600,
            "16f4e870f1aed83f0089cb69bfda6b53cb7b2a4a01721be56eaf5c899dfac45f",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov2",
        task="detector",
        summary="YOLOv2: 80 COCO classes at 416x416",
        cfg=Remote(
            "yolov2.cfg",
            (_STOCK_CFGS,),
            2_726,
            "57d85d77262c840b56ad5418faae4950d9c7727e0192fb70618eeaac26a19817",
        ),
        weights=Remote(
            "yolov2.weights",
            (*_PJREDDIE, _HANK_AI),
            203_934_260,
            "d9945162ed6f54ce1a901e3ec537bdba4d572ecae7873087bd730e5a7942df3f",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov3-tiny",
        task="detector",
        summary="YOLOv3-tiny: 80 COCO classes at 416x416",
        cfg=Path("cfg/yolov3-tiny.cfg"),
        weights=Remote(
            "yolov3-tiny.weights",
            (*_PJREDDIE, _HANK_AI),
            35_434_956,
            "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov3",
        task="detector",
        summary="YOLOv3: 80 COCO classes at 416x416",
        cfg=Path("cfg/yolov3.cfg"),
        weights=Remote(
            "yolov3.weights",
            (*_PJREDDIE, _HANK_AI),
            248_007_048,
            "523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov3-spp",
        task="detector",
        summary="YOLOv3-SPP: 80 COCO classes at 608x608",
        cfg=Remote(
            "yolov3-spp.cfg",
            (_STOCK_CFGS,),
            8_606,
            "7a4ec2d7427340fb12059f2b0ef76d6fcfcac132cc287cbbf0be5e3abaa856fd",
        ),
        weights=Remote(
            "yolov3-spp.weights",
            _PJREDDIE,
            252_209_544,
            "87a1e8c85c763316f34e428f2295e1db9ed4abcec59dd9544f8052f50de327b4",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov4-tiny",
        task="detector",
        summary="YOLOv4-tiny: 80 COCO classes at 416x416",
        cfg=Path("cfg/yolov4-tiny.cfg"),
        weights=Remote(
            "yolov4-tiny.weights",
            (f"{_ALEXEYAB}/yolov4", f"{_ALEXEYAB}/darknet_yolo_v4_pre", _HANK_AI),
            24_251_276,
            "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov4",
        task="detector",
        summary="YOLOv4: 80 COCO classes at 608x608",
        cfg=Path("cfg/yolov4.cfg"),
        weights=Remote(
            "yolov4.weights",
            (f"{_ALEXEYAB}/darknet_yolo_v3_optimal", _HANK_AI),
            257_717_640,
            "e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov7-tiny",
        task="detector",
        summary="YOLOv7-tiny: 80 COCO classes at 416x416",
        cfg=Path("cfg/yolov7-tiny.cfg"),
        weights=Remote(
            "yolov7-tiny.weights",
            (f"{_ALEXEYAB}/yolov4",),
            24_967_560,
            "06be302b1564f2e2c3e1db1f5ec02477ac05d0ae82405a8c1b2b8e4111101b66",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolov7",
        task="detector",
        summary="YOLOv7: 80 COCO classes at 640x640",
        cfg=Remote(
            "yolov7.cfg",
            (_STOCK_CFGS,),
            10_766,
            "16e66fa7a47b371be3c1f6afb9a8a8bcdad6edf2443b036691868a25f56b0cb2",
        ),
        weights=Remote(
            "yolov7.weights",
            (_HANK_AI, f"{_ALEXEYAB}/yolov4"),
            147_898_248,
            "4ecf7ca13ec5039ec7b79b0f25b156fda5eaf819d6c2bb6828ba55fe4f928332",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolo-fastest-1.1",
        task="detector",
        summary="Yolo-Fastest 1.1: 80 COCO classes at 320x320",
        cfg=Remote(
            "yolo-fastest-1.1.cfg",
            (_YOLO_FASTEST,),
            9_685,
            "f6df5775c1e862998cf69046eba9265be3ae84dfe8b2caab7529823f0795bf70",
        ),
        weights=Remote(
            "yolo-fastest-1.1.weights",
            (_YOLO_FASTEST,),
            1_384_268,
            "1c445c42bbd6df63edea2cc69f99667b5650d663ca11e34b116240740cd42890",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yolo-fastest-1.1-xl",
        task="detector",
        summary="Yolo-Fastest 1.1, widened: 80 COCO classes at 320x320",
        cfg=Remote(
            "yolo-fastest-1.1-xl.cfg",
            (_YOLO_FASTEST,),
            9_696,
            "c458427acc4fbeabceff4528ef7b65b066c0308ce599460f8ba299eba63abad3",
        ),
        weights=Remote(
            "yolo-fastest-1.1-xl.weights",
            (_YOLO_FASTEST,),
            3_693_964,
            "fac5fb41786c1f38f04972a658443b189f48720d7d117f9a044100e98a35b0c5",
        ),
        names=_COCO_NAMES,
    ),
    DarknetModel(
        name="yoloface-500k-v2",
        task="detector",
        summary="YoloFace-500k v2: faces at 352x288",
        cfg=Remote(
            "yoloface-500k-v2.cfg",
            (_YOLOFACE,),
            7_848,
            "29be35a503b18e4cd5ba294399e894923ea308844e7c75e918fdf4c4f340afaf",
        ),
        weights=Remote(
            "yoloface-500k-v2.weights",
            (_YOLOFACE,),
            418_516,
            "79e9f096ac99df77bdfbde41dc4dae2c950541f2fe947a30e2b6d80415db9d10",
        ),
        names=Path("data/face.names"),
    ),
)

RESNET18 = HubModel(
    name="resnet18",
    summary="ResNet-18: 1000 ImageNet classes at 224x224",
    repository="timm/resnet18.a1_in1k",
    revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
    size=46_807_446,
)
RESNET50 = HubModel(
    name="resnet50",
    summary="ResNet-50: 1000 ImageNet classes at 224x224",
    repository="timm/resnet50.a1_in1k",
    revision="767268603ca0cb0bfe326fa87277f19c419566ef",
    size=102_469_840,
)
DETR_BACKBONE = HubModel(
    name="detr-backbone",
    summary="DETR's ResNet-50: ImageNet features, tuned to find COCO's objects",
    repository="facebook/detr-resnet-50",
    revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    size=166_587_896,
    backbone="model.backbone.conv_encoder.model.",
)

MODELS: dict[str, DarknetModel | HubModel] = {
    **{model.name: model for model in _MODELS},
    **{model.name: model for model in (RESNET18, RESNET50)},
}
