import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on the PATH")
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*quiet, no_names])


@pytest.fixture
def page(browser):
    """The test fails on any console error, dialog, or request for another machine."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 1000}), []
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append((message.text, message.location)))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
    yield page
    seen = list(faults)
    page.close()
    assert not seen
