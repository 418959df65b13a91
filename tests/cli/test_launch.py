import psutil

from ecbm_core.cli import launch
from ecbm_core.server.sign_in.certificate import own_certificate
from ecbm_core.storage.paths import product_root
from tests.support.browser import Server, script

EXPOSED = ["--server.address", "0.0.0.0"]


def test_the_app_is_private_unless_told_otherwise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    by_default = launch.streamlit_arguments([])
    assert "--server.address=127.0.0.1" in by_default
    assert "--browser.gatherUsageStats=False" in by_default
    assert "--server.address=127.0.0.1" not in launch.streamlit_arguments(EXPOSED)


def test_the_app_never_listens_beyond_loopback_without_sign_in(ecbm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    launch.check_private(["--server.address=::1"])
    assert "--share" in ecbm("app", *EXPOSED, fails=True)
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text("[auth]\n")
    launch.check_private(EXPOSED)


def test_streamlit_run_listens_on_loopback_from_any_folder(tmp_path):
    command = [script("streamlit"), "run", str(product_root() / "app" / "main.py")]
    with Server(tmp_path / "home", command=command, cwd=tmp_path) as server:
        sockets = psutil.Process(server.process.pid).net_connections("tcp")
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_a_certificate_is_kept_until_the_address_changes():
    first = own_certificate({"localhost", "127.0.0.1"})
    assert own_certificate({"localhost"}) == first
    assert own_certificate({"localhost", "::1"}).fingerprint != first.fingerprint
