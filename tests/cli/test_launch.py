from ecbm_core.cli import launch
from ecbm_core.server.sign_in.certificate import own_certificate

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


def test_a_certificate_is_kept_until_the_address_changes():
    first = own_certificate({"localhost", "127.0.0.1"})
    assert own_certificate({"localhost"}) == first
    assert own_certificate({"localhost", "::1"}).fingerprint != first.fingerprint
