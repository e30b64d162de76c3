import pytest

from tests.tiny_detector import write_model, write_photo


@pytest.fixture
def detect(cli, tmp_path):
    """Runs `detector test` beside the tiny detector and a.png. `found` is the lines of detections."""
    write_model(tmp_path)
    write_photo(tmp_path / "a.png")

    def run(*arguments, model=("tiny.data", "tiny.cfg", "tiny.weights"), stdin=b""):
        result = cli("detector", "test", *model, *arguments, "-ext_output", stdin=stdin)
        result.found = [line for line in result.out.splitlines() if "%\t" in line]
        result.images = [
            line.replace("Enter Image Path: ", "").partition(": Predicted")[0]
            for line in result.out.splitlines()
            if ": Predicted in " in line
        ]
        result.errors = [line for line in result.err.splitlines() if line.startswith("error: ")]
        return result

    return run
