"""The peers' virtual environments. They are kept apart, since pydn must not depend on any of them."""

import subprocess
import sys
from pathlib import Path

from pydn.files.cache import cache_folder

REQUIREMENTS = {
    "onnx": ["onnxruntime", "onnx", "openvino", "nncf"],
    "torch": ["torch", "numpy"],
    "opencv4": ["opencv-python-headless<5"],  # OpenCV 5 cannot read darknet's files
    "trackers": ["trackers", "motmetrics"],
    "ultralytics": ["ultralytics", "onnx", "onnxruntime", "onnxslim"],
}


def made_environment(name: str) -> Path:
    """In pydn's cache, on first use."""
    folder = cache_folder() / "bench" / name
    if not (finished := folder / "finished").exists():
        print(f"Installing {' and '.join(REQUIREMENTS[name])} in {folder}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [folder / "bin/python", "-m", "pip", "install", "--quiet", *REQUIREMENTS[name]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        finished.touch()
    return folder
