import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

import carlad
from browser import VIEWPORT, chromium, serving
from support import TIMEOUT

expect.set_options(timeout=TIMEOUT * 1000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """It fails its test on an uncaught error, or on a breach of the page's own security policy."""
    context = browser.new_context(viewport=VIEWPORT, ignore_https_errors=True)
    context.set_default_timeout(TIMEOUT * 1000)
    opened, errors = context.new_page(), []
    opened.on("pageerror", errors.append)
    opened.on("console", lambda it: errors.append(it.text) if "Policy" in it.text else None)
    yield opened
    context.close()
    assert errors == []


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def visit(page, stack):
    """Starts a console for a daemon, and opens one of its views."""

    def open_view(daemon, view="", *options, **variables):
        command = ["--addr", daemon.address, "console", *options]
        console = stack.enter_context(serving(*command, cwd=daemon.folder, **variables))
        page.goto(f"{console.address}#/{view}")
        return console

    return open_view


@pytest.fixture
def connect(stack):
    return lambda daemon, **how: stack.enter_context(
        carlad.Client(daemon.address, carlad.Credentials(**how))
    )


@pytest.fixture
def screenshot(page):
    """Saves the view in light and dark, and checks that it fits the window."""

    def save(name):
        folder = Path(os.environ["CARLAD_TEST_TOOLS"], "screenshots")
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            expect(page.locator("html")).to_have_attribute("data-theme", scheme)
            page.screenshot(path=folder / f"{name}-{scheme}.png")
        size = page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]")
        assert size == list(VIEWPORT.values())

    return save
