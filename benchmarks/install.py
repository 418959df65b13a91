"""Install ECBM into new environments outside the checkout, and use the app there."""

import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import FilePayload, Page

from benchmarks.results import Result, Table
from benchmarks.timing import picture
from ecbm_core.model import library
from ecbm_core.model.folder import MANIFEST
from tests.support.browser import ROOT, Server, chromium, laptop_page, settle

_BIN = "Scripts" if sys.platform == "win32" else "bin"
_READ_BACKGROUND = "getComputedStyle(document.querySelector('.stApp')).backgroundColor"
_THEME_BACKGROUND = "rgb(252, 252, 251)"


@dataclass(frozen=True)
class Installation:
    """One in which a correction, a new project and the API have worked."""

    themed: bool
    stray_packages: list[str]  # top-level folders that belong inside ecbm_core


def _build_wheel(scratch: Path) -> Path:
    command = [sys.executable, "-m", "build", "--outdir", str(scratch), str(ROOT)]
    subprocess.run(command, check=True, capture_output=True)
    wheel = next(scratch.glob("*.whl"))
    with zipfile.ZipFile(wheel) as archive:
        manifests = [name for name in archive.namelist() if name.endswith(MANIFEST)]
    assert len(manifests) == len(library.bundled())
    return wheel


def _label_a_new_project(page: Page, url: str) -> None:
    page.goto(f"{url}/new-project?reviewer=reviewer")
    page.get_by_label("Name of the project").fill("Birds")
    page.get_by_role("button", name="Create the project").click()
    page.wait_for_url("**/project?*")
    page.goto(f"{url}/data?project=Birds")
    page.get_by_role("button", name="Choose files").wait_for()
    image: FilePayload = {"name": "bird.jpg", "mimeType": "image/jpeg", "buffer": picture(1)}
    page.locator("#picked-files").set_input_files(image)
    page.get_by_text("The latest addition").wait_for()
    page.goto(f"{url}/questions?project=Birds")
    page.locator("#typed").fill("class: finch, wren")
    page.get_by_role("button", name="Add 1 question").click()
    page.get_by_role("button", name="Start labelling").click()
    page.locator('.root[data-kind="whole"][aria-busy="false"]').wait_for()
    page.keyboard.press("1")
    page.locator('.root[data-kind="done"]').wait_for()


def _install_and_use(environment: Path, requirement: str) -> Installation:
    """Raises if the app does not work."""
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    python = environment / _BIN / "python"
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", requirement], check=True)
    packages = next(environment.rglob("site-packages"))
    strays = [name for name in ("app", "pages", "assets") if (packages / name).exists()]

    home = environment.with_name(f"home of {environment.name}")
    command = (str(environment / _BIN / "ecbm"), "app")
    with Server(home, command=command, cwd=environment.parent) as server, chromium() as browser:
        page = laptop_page(browser)
        page.goto(server.url)
        settle(page)
        page.locator(".value").first.click()
        page.locator('.row[data-source="confirmed"]').wait_for()
        themed = page.evaluate(_READ_BACKGROUND) == _THEME_BACKGROUND
        _label_a_new_project(page, server.url)
        image: FilePayload = {"name": "bird.jpg", "mimeType": "image/jpeg", "buffer": picture(0)}
        route = f"{server.url}/api/v1/models/drawn-birds/predict"
        assert page.request.post(route, multipart={"image": image}).json()["class"]
    return Installation(themed, strays)


def run(scratch: Path) -> Result:
    wheel = _build_wheel(scratch)
    megabytes = wheel.stat().st_size / 1e6
    installations = {
        f"A wheel ({megabytes:.0f} MB)": _install_and_use(scratch / "wheel", str(wheel)),
        "`pip install git+file://...`": _install_and_use(scratch / "git", f"git+{ROOT.as_uri()}"),
    }
    rows = []
    faults = []
    for route, installation in installations.items():
        strays = ", ".join(installation.stray_packages)
        rows.append([route, "yes", "yes" if installation.themed else "no", strays or "none"])
        if not installation.themed:
            faults.append(f"{route} lacks the theme.")
        if strays:
            faults.append(f"{route} installs stray packages: {strays}.")
    header = [
        "",
        "A correction, a new project and the API work",
        "Themed",
        "Stray top-level packages",
    ]
    return Result(tables=[Table(header, rows)], faults=faults)
