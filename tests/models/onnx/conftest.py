import pytest


@pytest.fixture(autouse=True)
def own_folders(monkeypatch, tmp_path):
    """Each test works in an empty folder, and its conversions stay out of the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pydn.models.onnx_cache.cache_folder", lambda: tmp_path / "cache")
