import shutil

import pytest

# Chromium would otherwise call its makers at every start.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop in this thread, so it must not outlive a module."""
    program = shutil.which("chromium")
    if not program:
        pytest.skip("there is no chromium on the PATH: .ci/run installs it")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as one,
    ):
        yield one


@pytest.fixture
def page(browser):
    """An empty tab. An error that a script does not catch fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.on("weberror", lambda failure: errors.append(failure.error))
        yield context.new_page()
    assert errors == []


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
