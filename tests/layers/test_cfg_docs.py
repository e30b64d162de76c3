import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_page_of_keys_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/make_cfg_docs.py", tmp_path / "cfg.md"], check=True)
    fresh, committed = (path.read_text("utf-8") for path in (tmp_path / "cfg.md", ROOT / "docs/cfg.md"))
    assert committed == fresh, "run scripts/make_cfg_docs.py"
