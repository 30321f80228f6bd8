import re
import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import TOOLS, require, wait_for

# Generous: the limits only catch a hang.
LIMIT_MS = 60_000


@pytest.fixture(scope="module")
def browser(request, tmp_path_factory):
    """Chromium, unless the tests are parametrised with other names."""
    name = getattr(request, "param", "chromium")
    program = shutil.which({"chromium": "chromium", "firefox": TOOLS / "firefox/bin/firefox"}[name])
    require(program, f"{name} is not installed")
    expect.set_options(timeout=LIMIT_MS)
    with sync_playwright() as playwright:
        home = tmp_path_factory.mktemp("browser")
        launched = getattr(playwright, name).launch(
            executable_path=program,
            channel="moz-firefox" if name == "firefox" else None,
            env={"HOME": str(home), "PATH": "/usr/bin:/bin"},
        )
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script throws, breaks the page's policy, opens a dialog or asks another host."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(LIMIT_MS)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    tab.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield tab
    context.close()
    assert not faults


@pytest.fixture
def serve(project):
    """Starts `swamr serve`, each time on the same port, and gives its process with the `link` that it printed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def start():
        server = project.start("serve", "--port", port)
        found = wait_for(lambda: re.search(r"http\S+#token=\S+", server.output.read_text()) or server.poll())
        assert server.poll() is None, server.output.read_text()
        server.link = found[0]
        return server

    return start
