import tracemalloc

import pytest

from pydn.backends.devices import backend_for
from pydn.backends.geometry import Shape
from pydn.errors import PydnError
from pydn.formats.cfg import MAX_LAYERS
from pydn.formats.dialect import DIALECTS
from pydn.network.loading import load_graph
from pydn.network.storage import Reading
from tests.networks import batch, infer, make, scrambled, trace, write_cfg

IMAGE = "width=8 height=8 channels=3"  # lines 2 to 4
U_NET = "conv filters=4 | maxpool stride=2 | maxpool stride=2 | upsample stride=4 | route layers=0,-1 | conv"


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("convolution", r":5: there is no section called \[convolution\]. Did you mean \[convolutional\]"),
        ("iseg", r":5: pydn does not have darknet's \[iseg\]"),
        ("contrastive", r":5: pydn does not have darknet's \[contrastive\]"),
        ("avgpool | net", ":6: .*must be the first section"),
        ("conv coordconv=1", ":6: .*experimental coordconv"),
        ("conv filter=8", ":6: .*Did you mean filters"),
        ("conv activation=leeky", ":6: .*Did you mean leaky"),
        ("conv stride=0", ":6: stride must be at least 1"),
        ("conv filters=4 groups=2", ":7: groups=2 must divide both the 3 channels"),
        ("conv size=9", ":5: .*leaves nothing"),
        ("conv size=33 dilation=1000", ":7: dilation=1000 would pad"),
        ("conv | conv filters=2 share_index=0", ":8: .*cannot share"),
        ("maxpool size=2 padding=3", ":7: .*wholly outside"),
        ("conv | route", ":6: .*needs the key layers"),
        ("conv | route layers=1", ":7: .*layer 1, which does not come before it"),
        ("conv | route layers=-2", ":7: .*layer -1"),
        ("conv | route layers=0 group_id=1", ":8: group_id must be less"),
        ("conv | maxpool stride=2 | route layers=0,1 | conv", ":8: .*cannot join 8x8x1 and 4x4x1"),
        ("conv | conv filters=2 | sam from=0", ":8: .*needs 8x8x1"),
        ("conv filters=20 | yolo classes=2", r":6: filters is 20, .*Set filters=7"),
        ("softmax tree=absent.tree", "absent.tree: no such file"),
    ],
)
def test_mistakes_are_refused_by_line(tmp_path, layers, message):
    with pytest.raises(PydnError, match=message):
        make(tmp_path, f"{IMAGE} | {layers}")


@pytest.mark.parametrize(
    ("description", "message"),
    [
        (IMAGE, "no layers"),
        ("width=8 channels=3 | conv", "positive height"),
        ("inputs=4 | conv", "needs an image"),
    ],
)
def test_an_incomplete_net(tmp_path, description, message):
    with pytest.raises(PydnError, match=message):
        make(tmp_path, description)


def test_each_stray_key_gets_one_notice(tmp_path, caplog):
    conv = "conv sway=1 colour=red coordconv=0 rotate=0"
    make(tmp_path, f"{IMAGE} momentun=.5 | {conv} | {conv}")
    assert [message.partition("net.cfg:")[2] for message in caplog.messages] == [
        "5: momentun is ignored: [net] has no such key. Did you mean momentum?",
        "7: sway is ignored: pydn does not have this experimental training feature.",
        "8: colour is ignored: [conv] has no such key.",
    ]


def test_the_earliest_cfgs_have_no_net_section(tmp_path):
    (tmp_path / "old.cfg").write_text("[conn]\ninput=5\nlearning_rate=.5\noutput=2\nactivation=sigmoid\n")
    graph = load_graph(tmp_path / "old.cfg")
    assert (graph.input_shape.size, graph.shapes[0].size) == (5, 2)
    assert (graph.settings.learning_rate, graph.layers[0].learning_rate) == (0.5, 1)


@pytest.mark.parametrize(
    "layers", [U_NET, "crnn output=2 hidden=2 pad=1 | reorg3d stride=2", "deconv | avgpool"]
)
def test_another_input_size(tmp_path, device, layers):
    def build(net, **options):
        return scrambled(make(tmp_path, f"{net} | {layers}", backend=backend_for(device), **options))

    written = build("width=12 height=4 channels=3")
    x = batch(written)
    expected = trace(written, x)[-1]
    assert infer(build(IMAGE), x) == pytest.approx(expected, abs=1e-5)
    assert build(IMAGE, size=(12, 4)).graph.shapes == written.graph.shapes


@pytest.mark.parametrize("layer", ["connected", "local", "lstm"])
def test_a_layer_of_fixed_size(tmp_path, layer):
    network = make(tmp_path, f"{IMAGE} | {layer}")
    network.save(tmp_path / "net.weights")
    with pytest.raises(PydnError, match="fixed size: its weights are for 8x8x3, not 4x4x3"):
        infer(network, batch(network, shape=Shape(4, 4, 3)))
    with pytest.raises(PydnError, match="fixed size"):
        make(tmp_path, f"{IMAGE} | {layer}", tmp_path / "net.weights", size=(4, 4))


@pytest.mark.parametrize("layer", ["batchnorm", "shortcut from=0 weights_type=per_channel"])
def test_a_flat_route_fixes_the_size_of_per_channel_parameters(tmp_path, layer):
    network = make(tmp_path, f"{IMAGE} | conv | maxpool stride=2 | route layers=0,1 | {layer}")
    with pytest.raises(PydnError, match="fixed size"):
        infer(network, batch(network, shape=Shape(4, 4, 3)))


def test_a_size_that_does_not_fit_gets_the_nearest_that_do(tmp_path):
    with pytest.raises(PydnError, match=r"10x10 does not fit.*Use 8x8 or 12x12"):
        make(tmp_path, f"{IMAGE} | {U_NET}", size=(10, 10))


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("width=2000000 height=2000000 channels=3 | conv", "GB of memory.*width and height"),
        ("inputs=2000000 | connected output=2000000", "GB of memory.*filters and outputs"),
        (IMAGE + " | upsample stride=1024" * 100, "more than any memory holds"),
        (IMAGE + " | empty" * (MAX_LAYERS + 1), "at most 10,000 layers"),
    ],
    ids=["input", "weights", "growth", "layers"],
)
def test_limits_refuse_before_allocating(tmp_path, description, message):
    tracemalloc.start()
    try:
        with pytest.raises(PydnError, match=message):
            make(tmp_path, description)
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


def test_a_deep_network_needs_no_recursion(tmp_path):
    network = make(tmp_path, "inputs=2" + " | activation" * 1500)
    x = batch(network)
    assert infer(network, x) == pytest.approx(x)


def test_a_tree_is_found_where_darknet_keeps_it(tmp_path):
    for folder in ("cfg", "data"):
        (tmp_path / folder).mkdir()
    (tmp_path / "data/two.tree").write_text("a -1\nb -1\n")
    graph = load_graph(write_cfg(tmp_path / "cfg", "inputs=2 | softmax tree=data/two.tree"))
    assert graph.layers[0].tree.names == ["a", "b"]


REFUSED = {
    "alexeyab/cspx-p7-mish_hp.cfg": r':2351: each item of anchors must be a number, not "45 +61"',
    "alexeyab/yolov4-tiny_contrastive.cfg": r":447: .*\[contrastive\]",
}


def test_stock_cfgs(corpus, caplog):
    _, *rows = (line.split("\t") for line in (corpus / "cfgs/sizes.tsv").read_text().splitlines())
    assert len(rows) == len(list(corpus.glob("cfgs/*/*.cfg")))
    for name, layers, size in rows:
        path, dialect = corpus / "cfgs" / name, DIALECTS[name.partition("/")[0]]
        if name in REFUSED:
            with pytest.raises(PydnError, match=REFUSED[name]):
                load_graph(path, dialect=dialect)
            continue
        graph = load_graph(path, dialect=dialect)
        assert (len(graph.layers), graph.training_faults) == (int(layers), []), name
        if size != "-":  # its own fork crashes on it
            assert 20 + 4 * Reading(graph, dialect.layout, abridged=False).ends()[-1] == int(size), name
    assert "max_epochs is ignored" in caplog.text
    assert "mask names anchor 19" in caplog.text
