import codecs
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.backends.reference import Backend
from pydn.errors import printable, quoted
from pydn.layers.dropout import Dropout
from pydn.layers.parameters import Role
from pydn.network.loading import load_graph, load_network
from pydn.tasks.text import recipe
from pydn.tasks.text.generate import TextModel
from pydn.tasks.text.score import loss
from pydn.training.job import Run
from tests.systems import signals

ROOT = Path(__file__).parents[2]
PHRASE = "naïve\0\x1b[2J\n".encode()
LAYERS = {
    "rnn": "[rnn]\noutput=24\nhidden=24\nactivation=tanh",
    "lstm": "[lstm]\noutput=24",
    "gru": "[gru]\noutput=24",
    "crnn": "[crnn]\noutput=24\nhidden=24\nsize=1\nactivation=tanh",
}
FAST = ("-device", "numpy")
MODEL = ("net.cfg", "backup/net_final.weights", *FAST)


def write_cfg(folder=Path(), kind="lstm", size=256, iterations=80, rate=0.05):
    shape = f"width=1\nheight=1\nchannels={size}" if kind == "crnn" else f"inputs={size}"
    net = f"batch=4\nsubdivisions=2\ntime_steps=6\nadam=1\nlearning_rate={rate}\nmax_batches={iterations}"
    head = f"[connected]\noutput={size}\nactivation=linear\n[softmax]"
    (folder / "net.cfg").write_text(f"[net]\n{shape}\n{net}\n{LAYERS[kind]}\n{head}\n")
    (folder / "text.txt").write_bytes(PHRASE * 400)


def start(folder, *arguments):
    command = [sys.executable, "-m", "pydn", "rnn", *arguments, *FAST]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def start_training(folder, *weights):
    return start(folder, "train", "net.cfg", *weights, "-file", "text.txt", "-srand", "1")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rnn")
    write_cfg(folder)
    process = start_training(folder)
    (folder / "log").write_bytes(process.communicate()[1])
    assert process.returncode == 0
    return folder


@pytest.fixture
def trained(cli, undisturbed, tmp_path):
    shutil.copytree(undisturbed, tmp_path, dirs_exist_ok=True)
    return cli


def test_log_and_files(undisturbed):
    log = (undisturbed / "log").read_text()
    pattern = r"^(\d+): [\d.]+, [\d.]+ avg, 0.050000 rate, [\d.]+ seconds, ([\d.]+) epochs$"
    lines = re.findall(pattern, log, re.MULTILINE)
    assert [int(iteration) for iteration, _ in lines] == list(range(1, 81))
    assert float(lines[-1][1]) == pytest.approx(80 * 24 / (0.95 * 400 * len(PHRASE)), abs=1e-5)
    assert float(re.search(r"80: held-out loss = ([\d.]+)", log)[1]) < 0.1
    names = {path.name for path in (undisturbed / "backup").glob("[!.]*")}
    assert names == {"net.backup", "net.backup.state", "net_best.weights", "net_final.weights"}
    assert (undisturbed / "chart.png").exists()


@signals("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
def test_a_stopped_run_resumes_to_the_same_weights(undisturbed, cli, tmp_path, number):
    write_cfg(iterations=100_000)  # the rate is constant, so this only keeps the run from ending first
    with start_training(tmp_path) as process:
        next(line for line in process.stderr if line.startswith(b"13:"))
        process.send_signal(number)
        log = process.stderr.read().decode()
    done = iterations_of("backup/net.backup")
    if number == signal.SIGKILL:
        assert done % 10 == 0
    else:
        assert process.returncode == 128 + number
        assert f"Stopped after iteration {done}." in log
        assert done >= 13

    end = max(done + 1, 80)
    write_cfg(iterations=end)
    assert cli("rnn", "train", "net.cfg", "backup/net.backup", "text.txt", *FAST).status == 0
    resumed = Path("backup/net_final.weights").read_bytes()
    if end > 80:
        assert cli("rnn", "train", "net.cfg", "text.txt", "-srand", 1, *FAST).status == 0
    assert resumed == ((tmp_path if end > 80 else undisturbed) / "backup/net_final.weights").read_bytes()


@pytest.mark.parametrize("noloss", [0, 1])
def test_a_cost_layer_does_not_change_the_scale_of_the_training_loss(cli, noloss):
    write_cfg(iterations=1, rate=1e-9)
    Path("net.cfg").write_text(Path("net.cfg").read_text() + f"noloss={noloss}\n[cost]\ntype=sse\n")
    log = cli("rnn", "train", "net.cfg", "text.txt", "-srand", 1, *FAST).err
    training, held_out = (
        float(re.search(rf"^1: {name}([\d.]+)", log, re.M)[1]) for name in ("", "held-out loss = ")
    )
    assert training == pytest.approx(np.log(256), abs=0.1)
    assert training == pytest.approx(held_out, abs=0.1)


@pytest.fixture
def law(cli):
    """Train a model of law.txt for a few iterations."""
    Path("law.txt").write_text("The tenant shall pay the rent.\n" * 100)
    return lambda *words: cli("train", *(words or ["law.txt"]), "-epochs", 1, "-srand", 1, *FAST)


@pytest.mark.parametrize(
    ("text", "name"), [("law.txt", "law"), ("my law.v2.md", "my law"), ("law", "law_text")]
)
def test_a_text_gets_a_model_of_its_name_and_ends_with_a_sample_and_a_command(cli, law, text, name):
    Path("law.txt").rename(text)
    assert law(text).status == 0
    result = law(text)
    assert Path(f"{name}.cfg").exists()
    assert Path(f"backup/run-1/{name}_final.weights").exists()
    command = result.err.splitlines()[-1].removeprefix("Write more with: pydn rnn generate ")
    assert command == quoted(Path(f"backup/{name}_final.weights"))
    sample = pydn.load(name, device="numpy").generate(length=400, seed=1)
    assert result.out.strip() == printable(sample.strip())


def test_a_cfg_that_is_sized_anew_goes_with_its_weights(cli, law, monkeypatch):
    law()
    first = pydn.load("law").generate(length=20, seed=1)
    monkeypatch.setattr(recipe, "plan", lambda length, run: recipe.Plan(recipe.SIZES[1], 300, 1))
    assert "GRUs of 192 units" in law().err
    assert pydn.load("backup/run-1/law_final.weights").generate(length=20, seed=1) == first


def test_a_short_text_is_learnt_beyond_the_frequencies_of_its_bytes(cli):
    text = (ROOT / "data/starter.LICENSE").read_bytes()
    Path("terms.txt").write_bytes(text)
    log = cli("train", "terms.txt", "-srand", 1).err
    shares = np.unique(list(text), return_counts=True)[1] / len(text)
    by_frequency = -(shares * np.log(shares)).sum()
    assert float(re.search(r"best held-out loss ([\d.]+\d)", log)[1]) < 0.75 * by_frequency


def test_an_edited_cfg_is_kept_and_used(law):
    law()
    edited = Path("law.cfg").read_text().replace("output=128", "output=16")
    Path("law.cfg").write_text(edited)
    assert "law.cfg is used as it is" in law().err
    assert Path("law.cfg").read_text() == edited
    assert Path("backup/law_final.weights").stat().st_size < recipe.SIZES[0].weights  # under a quarter


def test_a_text_that_cannot_be_learnt_leaves_no_files(cli):
    Path("empty.txt").touch()
    assert "too short" in cli("train", "empty.txt").err
    assert [path.name for path in Path().iterdir()] == ["empty.txt"]


@pytest.mark.parametrize(
    ("length", "budget", "units", "iterations"),
    [
        (2_000, {}, 128, 300),
        (100_000, {}, 192, 2930),
        (100_000, {"minutes": 600}, 192, 2930),
        (1_000_000, {"minutes": 0.5}, 192, 4499),
        (1_000_000, {}, 384, 6444),
        (1_000_000, {"epochs": 1}, 128, 977),
        (100_000_000, {"minutes": 60}, 768, 20673),
    ],
)
def test_the_size_suits_the_text_and_the_budget(length, budget, units, iterations):
    planned = recipe.plan(length, Run(**budget))
    assert (planned.size.units, planned.iterations) == (units, iterations)


def sized(length, **budget):
    recipe.write_cfg(Path("law.cfg"), length, Run(**budget), Path("backup"))
    return load_graph(Path("law.cfg"))


def dropouts(graph):
    return [layer.probability for layer in graph.layers if isinstance(layer, Dropout)]


def test_a_text_like_the_bundled_models_gets_its_recipe(cli):
    own, bundled = sized(1_049_000, epochs=30), load_graph(ROOT / "cfg/shakespeare.cfg")
    assert own.shapes == bundled.shapes
    assert dropouts(own) == dropouts(bundled)
    assert own.settings.learning_rate == bundled.settings.learning_rate
    assert own.settings.decoupled_decay == bundled.settings.decoupled_decay
    assert own.settings.ema_alpha == bundled.settings.ema_alpha
    weights = sum(parameter.size for parameter in own.parameters if parameter.role is Role.WEIGHT)
    assert recipe.plan(1_049_000, Run(epochs=30)).size.weights == weights


def test_a_quarter_of_the_passes_gets_half_the_dropout_and_decay(cli):
    long, short = sized(10**6, epochs=30), sized(10**6, epochs=7.5)
    assert dropouts(short) == pytest.approx([share / 2 for share in dropouts(long)], abs=0.006)
    assert short.settings.decoupled_decay == long.settings.decoupled_decay / 2


def test_a_cfg_that_an_editor_has_only_saved_is_sized_anew(cli):
    first = sized(2_000)
    text = Path("law.cfg").read_text()
    Path("law.cfg").write_bytes(f"{text}\n".replace("\n", "\r\n").encode("utf-8-sig"))
    assert sized(10**6).shapes != first.shapes


@pytest.mark.parametrize("model", [[], ["shakespeare"], ["cfg/shakespeare.cfg"]])
def test_weights_that_were_trained_on_the_former_default_network_still_open(cli, model):
    former, weights = ROOT / "cfg/0.2.0/shakespeare.cfg", "backup/shakespeare_best.weights"
    Path("backup").mkdir()
    pydn.load(former, device="numpy", seed=1).save(weights)
    text = pydn.load(former, weights, device="numpy").generate(length=20, seed=1)
    assert pydn.load("shakespeare", weights, device="numpy").generate(length=20, seed=1) == text

    result = cli("rnn", "valid", *model, weights, *FAST, stdin="some text")
    assert result.status == 0
    assert result.out == cli("rnn", "valid", former, weights, *FAST, stdin="some text").out


def test_the_bundled_models_vectors_tell_words_apart(cli):
    lines = cli("rnn", "vec", *FAST, stdin="king\nqueen\n").out.splitlines()
    king, queen = (np.array(line.split(",")[1:], float) for line in lines)
    assert np.abs(king - queen).max() > 0.1


def iterations_of(path):
    return int.from_bytes(Path(path).read_bytes()[12:20], "little") // 24


@pytest.mark.parametrize("kind", ["rnn", "gru", "crnn"])
def test_each_kind_learns_any_bytes(cli, kind):
    write_cfg(kind=kind, rate=0.03)
    assert cli("rnn", "train", "net.cfg", "text.txt", "-srand", 1, "-dialect", "pjreddie", *FAST).status == 0
    result = cli("rnn", "generate", "net.cfg", "-seed", "naï", "-temp", 0, "-len", 2 * len(PHRASE) - 4, *FAST)
    assert result.out.encode() == 2 * PHRASE + b"\n"


@pytest.mark.parametrize("name", ["rnn", "lstm", "gru", "crnn", "shakespeare"])
def test_the_shipped_networks_are_text_models(cli, name):
    pydn.load(ROOT / f"cfg/{name}.cfg", device="numpy", seed=1).save("untrained.weights")
    result = cli("rnn", "valid", name, "untrained.weights", *FAST, stdin="some text")
    assert "notice" not in result.err
    assert float(re.search(r"BPC: ([\d.]+)", result.err)[1]) == pytest.approx(8, abs=0.3)


def test_a_terminal_gets_no_control_codes(trained, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    result = trained("rnn", "generate", *MODEL, "-seed", "\udcffnaï", "-temp", 0, "-len", 8)
    assert result.out == "\ufffd" * len(os.fsencode("\udcff")) + "naïve\ufffd\ufffd[2J\n\n"


def test_a_closed_pipe_ends_generation_quietly(undisturbed):
    with start(undisturbed, "generate", "net.cfg", "-len", "1000000000") as process:
        assert len(process.stdout.read(20)) == 20
        process.stdout.close()
        assert not re.search(b"Error|error|Traceback", process.stderr.read())
    assert process.returncode == 0


def test_the_bundled_model_writes_words_and_repeats_with_srand(cli, device):
    first, again, other = (
        cli("rnn", "generate", "-srand", n, "-len", 400, "-device", device) for n in (1, 1, 2)
    )
    assert first.out == again.out != other.out
    assert len(first.out) == 2 + 400 + 1
    assert len({"the", "and", "I", "to", "of", "you", "my", "that", "not"} & set(first.out.split())) >= 4
    assert (ROOT / "data/shakespeare.weights").stat().st_size <= 10_000_000


def test_the_bundled_model_on_text_that_it_never_saw(corpus):
    text = np.fromfile(corpus / "datasets/shakespeare/shakespeare.txt", np.uint8)
    # Passages side by side are scored much faster than one text, and a little worse.
    passages = text[len(text) * 95 // 100 :].reshape(30, -1).T
    network = load_network(ROOT / "cfg/shakespeare.cfg", ROOT / "data/shakespeare.weights", Backend())
    assert loss(TextModel(network), passages) / np.log(2) <= 2.2


def test_valid_is_the_mean_surprise_of_one_step_at_a_time(trained, device):
    seed, text = b"na", b"ive knave\tof a naive kind\n"
    net = pydn.load("net.cfg", "backup/net_final.weights", device="numpy")
    outputs = [net.forward(np.eye(256, dtype=np.float32)[[byte]])[0][0] for byte in seed + text]
    bits = -sum(np.log2(float(p[byte])) for p, byte in zip(outputs[2:-1], text[1:], strict=True))

    command = ("rnn", "valid", *MODEL[:2], "-seed", "na", "-device", device)
    lines = trained(*command, stdin=text).out.splitlines()
    assert len(lines) == len(text) - 1
    figures = re.fullmatch(r"25 Perplexity: (\S+)    Word Perplexity: (\S+)", lines[-1]).groups()
    assert np.log2(np.array(figures, float)) == pytest.approx([bits / 25, bits / 7], rel=1e-4)


def test_pjreddies_valid_line(trained):
    lines = trained("rnn", "valid", *MODEL, "-dialect", "pjreddie", stdin="abc").out.splitlines()
    assert re.fullmatch(r"2 BPC: \d+\.\d{4}   Perplexity: \S+    Word Perplexity: \S+", lines[-1])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    ],
)
def test_a_text_is_the_same_however_it_was_saved(trained, save):
    Path("saved.txt").write_bytes(save("naïve\nknave\n"))
    clean = trained("rnn", "valid", *MODEL, stdin="naïve\nknave\n").out
    assert trained("rnn", "valid", *MODEL, "saved.txt").out == clean != ""


def test_vec_is_the_first_layer_after_each_line_alone(trained):
    net = pydn.load("net.cfg", "backup/net_final.weights", device="numpy")
    *_, expected = [net.trace(np.eye(256, dtype=np.float32)[[byte]])[0][0] for byte in b"\n\nab "]
    first, _, third = trained("rnn", "vec", *MODEL, stdin="a b\r\nother\nab").out.splitlines()
    assert first == third
    assert trained("rnn", "vec", *MODEL, stdin="x\nab\n".encode("utf-16")).out.splitlines()[1:] == [first]
    assert first.startswith("ab,")
    np.testing.assert_allclose(np.array(first.split(",")[1:], float), expected, atol=1e-5)


def test_tokens(cli):
    write_cfg(size=4, iterations=40)
    Path("ids.txt").write_text("0 1\n2  3\r\n" * 50)
    Path("words.txt").write_text("to\nbe\n\nor\n<NEWLINE>\n")
    assert cli("rnn", "train", "net.cfg", "-file", "ids.txt", "-tokenized", "-srand", 1, *FAST).status == 0
    generate = ("rnn", "generate", *MODEL, "-temp", 0, "-len", 4)
    assert cli(*generate, "-tokens", "words.txt", "-seed", "to be").out == "to be or \n to be \n"
    assert cli(*generate, "-tokenized", "-seed", "1 2").out == "1 2 3 0 1 2 \n"
    assert "Did you mean be?" in cli(*generate, "-tokens", "words.txt", "-seed", "bee").err


def test_a_nan_fails_the_command(cli):
    write_cfg(rate=1e38)
    result = cli("rnn", "train", "net.cfg", "text.txt", "-srand", 1, *FAST)
    assert (result.status, "training diverged" in result.err) == (1, True)
    assert not Path("backup/net_final.weights").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train net.cfg", "Name the file to learn from with -file"),
        ("train net.cfg -file txet.txt", "Did you mean text.txt?"),
        ("train net.cfg empty.txt", "empty.txt: this text is too short"),
        ("train net.cfg text.txt -tokenized", "text.txt:1: expected a token's id, from 0 to 255"),
        ("train net.cfg text.txt empty.txt", "are each a text"),
        ("train net.cfg backup/net_final.weights text.txt", "Add -clear"),
        ("train small/net.cfg text.txt", "text.txt:1: the byte 195 is too large"),
        ("train yolov3-tiny.cfg text.txt", "this is not a text model"),
        ("generate lstm", "no weights are named"),
        ("generate net.cfg extra.txt", "no use for the argument extra.txt"),
        ("generate net.cfg -temp -1", "-temp"),
        ("valid net.cfg empty.txt", "needs two symbols"),
    ],
)
def test_mistakes(trained, arguments, message):
    Path("empty.txt").touch()
    Path("small").mkdir()
    write_cfg(Path("small"), size=128)
    result = trained("rnn", *arguments.split(), *FAST)
    assert result.status != 0
    assert message in result.err
    assert result.out == ""
