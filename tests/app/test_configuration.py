"""Settings from a file and from the environment."""

import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seaspot.app.cli import build_parser, main
from seaspot.app.configuration import UnknownSettingError, parse_arguments
from seaspot.app.secret_references import expand_references
from seaspot.schemas.errors import InvalidSettingError
from seaspot.streaming.address import Address

WATCH = '[watch]\nsources = ["a=rtsp://127.0.0.1:1/a"]\nout = "mission"\n'


@pytest.fixture
def parse(tmp_path):
    def parse_with_file(text, *argv, command="watch"):
        (tmp_path / "seaspot.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return parse_arguments(build_parser(), [command, "--config", str(tmp_path / "seaspot.toml"), *argv])

    return parse_with_file


def test_file_gives_the_same_arguments_as_flags(parse):
    text = WATCH + 'fps = "all"\nmax-lag = 2\nrecord = false\nserve = true\nalert = ["cot+udp://127.0.0.1:1"]\n'
    flags = "a=rtsp://127.0.0.1:1/a --out mission --fps all --max-lag 2 --no-record --serve"
    expected = parse("", *flags.split(), "--alert", "cot+udp://127.0.0.1:1")
    assert parse(text) == parse("\ufeff" + text.replace("\n", "\r\n")) == expected
    assert (expected.fps, expected.out, expected.record) == (math.inf, Path("mission"), False)


def test_flags_override_environment_which_overrides_table_and_top_level(parse, monkeypatch):
    text = "fps = 1\nmax_lag = 1\ndisk_gb = 1\nduration = 1\nspool = 'x'\n" + WATCH
    text += "fps = 2\nmax_lag = 2\ndisk_gb = 2\nalert = ['http://127.0.0.1:1']\n[scan]\nduration = 9\n"
    monkeypatch.setenv("SEASPOT_FPS", "3")
    monkeypatch.setenv("SEASPOT_MAX_LAG", "3")
    monkeypatch.setenv("SEASPOT_POSES", "a=json+udp://127.0.0.1:1\nb=json+udp://127.0.0.1:2\n")
    args = parse(text.replace("duration = 9", "fps = 9"), "b.mp4", "--fps", "6", "--alert", "http://127.0.0.1:2")
    assert (args.fps, args.max_lag, args.disk_gb, args.duration) == (6, 3, 2, 1)
    assert (args.sources, args.alert, len(args.poses)) == (["b.mp4"], ["http://127.0.0.1:2"], 2)


@pytest.mark.parametrize("separator", [" ", ",", ", ", ";", "\n"])
def test_variable_lists_urls_on_one_line(parse, monkeypatch, separator):
    sources = ["kafka://127.0.0.1:1,127.0.0.1:2/clips", "north=rtsp://127.0.0.1:1/a", "udp://127.0.0.1:1"]
    monkeypatch.setenv("SEASPOT_SOURCES", separator.join(sources))
    assert parse(WATCH).sources == sources


def test_invalid_url_is_refused_without_its_secret(parse, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    with pytest.raises(InvalidSettingError) as raised:
        parse(WATCH + "tiles = 'https://127.0.0.1:1/{z}/{x}.png?key=${SECRET}'")
    assert "hunter2" not in str(raised.value)


def test_beam_flag_value_is_not_taken_for_a_source(parse):
    args = parse(WATCH + "beam_args = ['--parallelism=2']", "--runner", "PortableRunner")
    assert args.sources == ["a=rtsp://127.0.0.1:1/a"]
    assert args.beam_args == ["--parallelism=2", "--runner=PortableRunner"]


def test_single_positional_argument_comes_from_the_file(parse):
    assert parse("[serve]\nmission = '~/m'", command="serve").mission == Path.home() / "m"


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [("maxlag = 1", "max_lag"), (WATCH + "alerts = []", "alert"), ("[wacth]", "watch"), ("[uplink]\nspol=1", "spool")],
)
def test_unknown_key_suggests_the_similar_one(parse, text, suggestion):
    with pytest.raises(UnknownSettingError) as raised:
        parse(text)
    assert raised.value.suggestion == suggestion


def test_misspelled_variable_suggests_the_similar_one(parse, monkeypatch):
    monkeypatch.setenv("SEASPOT_SERVICE_PORT_HTTP", "80")
    parse(WATCH)
    monkeypatch.setenv("SEASPOT_ALERTS", "http://127.0.0.1:1")
    with pytest.raises(UnknownSettingError) as raised:
        parse(WATCH)
    assert raised.value.suggestion == "SEASPOT_ALERT"


@pytest.mark.parametrize(
    "line",
    [
        *("fps = 0", "fps = true", "fps = [1, 2]", "sensitivity = 'extreme'", "serve = 'maybe'", "overwrite = true"),
        *('model = "C:\\new"', "host = ['a', 'b']", "host = ''", "alert = '${SEASPOT_ABSENT}'", "fps ="),
        *("alert = '${file:absent}'", "max-lag = 1\nmax_lag = 2", "[watch.fps]", "spool = 'x'"),
    ],
)
def test_invalid_entry_is_refused(parse, line):
    with pytest.raises(InvalidSettingError):
        parse(WATCH + line)


def test_main_reports_an_unreadable_file_in_one_line(tmp_path, capsys, monkeypatch):
    (tmp_path / "a.toml").write_text(WATCH, "utf-16")
    for name in ("a.toml", "absent.toml"):
        monkeypatch.setenv("SEASPOT_CONFIG", str(tmp_path / name))
        assert main(["watch"]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert name in line


def test_secret_file_supplies_a_whole_url(parse, tmp_path):
    (tmp_path / "hook").write_bytes(b"https://127.0.0.1:1/k3y?a=%41\r\n")
    assert parse(WATCH + f"alert = '${{file:{tmp_path}/hook}}'").alert == ["https://127.0.0.1:1/k3y?a=%41"]


@settings(max_examples=50, derandomize=True)
@given(st.text("a1:/@?&=#%+ ${}é", min_size=1))
def test_expand_references_preserves_any_secret_in_a_url(secret):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECRET", secret)
        patch.setenv("HOST", "127.0.0.1:1")
        address = Address.parse(expand_references("kafka://${SECRET}:${SECRET}@${HOST}/t?password=${SECRET}&a=$${b}"))
    assert (address.login, address.settings) == ((secret, secret), {"password": secret, "a": "${b}"})
    assert str(address) == "kafka://127.0.0.1:1/t"
