from pathlib import Path

import pytest
from support import SAMPLES

from yolo3.io.addresses import public_address


@pytest.mark.parametrize(
    ("address", "public"),
    [
        ("rtsp://10.0.0.7:554/user=admin&password=secret&channel=1", "rtsp://10.0.0.7:554"),
        ("rtsp://10.0.0.7/user=admin&password=my@secret", "rtsp://10.0.0.7"),
        ("rtsp://admin:my@secret@camera.local/live?token=secret", "rtsp://camera.local"),
        ("rtsp://admin:my/secret@10.0.0.7:554/live", "rtsp://10.0.0.7:554"),
        ("rtsp://admin:123#secret@camera/live", "rtsp://..."),
        ("http://[::1]:8080/secret", "http://[::1]:8080"),
        ("rtsp://camera;password=secret", "rtsp://..."),
    ],
)
def test_only_the_scheme_host_and_port_are_kept(address, public):
    assert public_address(address) == public


@pytest.mark.parametrize("option", ["--video", "--images"])
@pytest.mark.parametrize(
    "address", ["rtsp:/admin:secret@127.0.0.1/live", "admin:secret@127.0.0.1/live", "127.0.0.1/a&password=secret"]
)
def test_a_mistyped_address_is_not_repeated(cli, toy, option, address):
    said = cli("detect", "--model", toy, option, address, status=1).err
    assert "127.0.0.1: no such file" in said and "secret" not in said


def test_an_address_in_a_list_or_a_stray_argument_is_not_repeated(cli, toy, capsys):
    Path("list.txt").write_text(f"{SAMPLES / 'camera.jpg'}\nhttp://127.0.0.1:9/user=admin&password=secret")
    said = cli("detect", "--model", toy, "--images", "list.txt", status=1).err
    with pytest.raises(SystemExit):
        cli("detect", "--images", "list.txt", "http://admin:secret@127.0.0.1/live")
    assert "secret" not in said + capsys.readouterr().err + Path("result/run.json").read_text()
