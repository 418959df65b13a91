"""A real server on loopback and a real Chromium, for benchmarks and tests."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from playwright.sync_api import Browser, Page, ViewportSize, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
LAPTOP: ViewportSize = {"width": 1366, "height": 768}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def script(name: str) -> str:
    """A command of this environment."""
    return shutil.which(name, path=Path(sys.executable).parent) or name


class Server:
    """By default the README's own command, which does not put the checkout on `sys.path`."""

    def __init__(
        self,
        home: Path,
        *,
        data: Path | None = None,
        command: Sequence[str] = (script("streamlit"), "run", "app/main.py"),
        cwd: Path = ROOT,
        environment: dict[str, str] | None = None,
        base_path: str = "",
    ) -> None:
        self.home, self.port, self.log = home, free_port(), home.with_name(f"{home.name}.log")
        self.url = f"{'https' if '--share' in command else 'http'}://127.0.0.1:{self.port}"
        self._command = [*command, "--server.port", str(self.port), "--server.headless", "true"]
        if base_path:
            self.url += f"/{base_path}"
            self._command += ["--server.baseUrlPath", base_path]
        places = {"ECBM_HOME": str(home), "ECBM_DATA": str(data or home / "data")}
        self._environment, self._cwd = os.environ | places | (environment or {}), cwd

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self._cwd, env=self._environment, stdout=log, stderr=log
            )
        any_certificate = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), any_certificate)
        for _ in range(600):
            with suppress(OSError), direct.open(f"{self.url}/_stcore/health", timeout=2):
                return
            if self.process.poll() is not None:
                break
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def find_chromium() -> str | None:
    """ECBM_BROWSER, or one on the PATH; None leaves it to Playwright's own. The headless shell
    comes first, since it draws no toolbar for each new window."""
    names = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    return os.environ.get("ECBM_BROWSER") or next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()


def laptop_page(browser: Browser) -> Page:
    page = browser.new_context(viewport=LAPTOP).new_page()
    page.set_default_timeout(90_000)
    return page


def settle(page: Page) -> None:
    """Wait until the panel is drawn and every click has been acknowledged."""
    page.locator('.st-key-panel .root[aria-busy="false"]').wait_for(timeout=90_000)


def upload(page: Page, name: str, content: bytes) -> None:
    page.locator("#files").set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    )
