import contextlib
import random

import pytest

from seaspot.streaming.address import (
    STREAM_SCHEMES,
    Address,
    InvalidAddressError,
    parse_named_address,
    parse_sources,
    redact_credentials,
)


def test_address_preserves_and_redacts_any_password():
    rng = random.Random(0)
    for _ in range(2000):
        password = "".join(rng.choices("ab1@:/#?=& ", k=rng.randint(1, 8)))
        # Only these can also be read as a host with a query.
        if "?" in password and "=" in password and (password[0] == "1" or "@" in password):
            continue
        name, address = parse_named_address(f"sea=rtsp://crew:{password}@camera:554/live?key=a@b")
        assert (name, str(address), address.login) == ("sea", "rtsp://camera:554/live", ("crew", password))
        assert Address.parse(address.to_url()) == address
        assert redact_credentials(f"--to=rtsp://crew:{password}@camera/live") == "--to=rtsp://camera/live"


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks.example/webhook/1a@2b/incoming",
        "http://127.0.0.1:8080/to/crew@rescue.example",
        "rtsp://[::1]:554/live@1",
        "kafka://one:1,two:2/clips?sasl.username=crew@rescue.example",
    ],
)
def test_address_ignores_an_at_sign_after_the_host(url):
    address = Address.parse(url)
    assert (address.login, address.to_url()) == (None, url)


@pytest.mark.parametrize(
    "url", ["rtsp://camera/user=admin&password=hunter2&channel=1", "rtsp://CREW/north:hunter2@camera/live"]
)
def test_parse_sources_redacts_a_password_in_the_path(url):
    (source,) = parse_sources([url], [], None, STREAM_SCHEMES)
    assert source.address.to_url() == url
    assert "hunter2" not in f"{source} {source.address} {redact_credentials(url)}"


@pytest.mark.parametrize(
    ("template", "key"),
    [
        ("rtmp://host/live/{}", "abcd-efgh-ijkl-mnop"),
        ("rtmp://host/{}", "K3Y"),
        ("rtmps://host/app/{}/", "live_44322889_kE"),
        ("rtmp+listen://127.0.0.1:1935/live/{}", "s3cret"),
        ("rtsps://host:7441/{}?enableSrtp", "YbEwQpLzRmXkTdVn"),
        ("rtsp://host/{}/main", "123e4567-e89b-12d3-a456-426614174000"),
    ],
)
def test_parse_sources_redacts_a_stream_key(template, key):
    url = template.format(key)
    source, other_source = parse_sources([url, template.format(key + "x")], [], None, STREAM_SCHEMES)
    redacted_url = str(source.address)
    assert source.address.to_url() == url
    assert key not in f"{source} {redacted_url} {redact_credentials(url)}"
    assert redact_credentials(redacted_url) == redacted_url != str(other_source.address)
    with pytest.raises(InvalidAddressError):
        parse_sources([redacted_url], [], None, STREAM_SCHEMES)


@pytest.mark.parametrize(
    "url",
    [
        "rtmp+listen://0.0.0.0:1935/live/dji",
        "rtmp://host/live/drone-2",
        "rtsp://192.168.144.25:8554/main.264",
        "rtsp://camera/h264Preview_01_main",
        "rtsp://camera/Streaming/Channels/101",
    ],
)
def test_parse_sources_names_a_feed_after_an_ordinary_path(url):
    (source,) = parse_sources([url], [], None, STREAM_SCHEMES)
    assert (str(source.address), source.name) == (url, url.rpartition("/")[2])


@pytest.mark.parametrize("url", ["htps://hooks/k3y", "hooks/a/k3y", '"https://hooks/k3y"', "https:/hooks/k3y"])
def test_require_scheme_omits_a_mistyped_webhooks_path(url):
    with pytest.raises(InvalidAddressError) as raised:
        Address.parse(url).require_scheme(("https",), "--alert")
    assert "k3y" not in str(raised.value)


def test_address_settings_preserve_plus_signs():
    assert Address.parse("srt://host:1?passphrase=a+b%26c=&streamid=#!::r=live").settings == {
        "passphrase": "a+b&c=",
        "streamid": "#!::r=live",
    }


def test_parse_sources_accepts_any_text_or_raises_invalid_address():
    rng, accepted_count = random.Random(0), 0
    tokens = [*"a1:/@?=[]%~.,\n\udcff", "udp://", "rtsp://", "127.0.0.1", ":99999", ":5600", "x" * 300, "²"]
    for _ in range(3000):
        with contextlib.suppress(InvalidAddressError):
            (source,) = parse_sources(["".join(rng.choices(tokens, k=rng.randint(1, 5)))], [], None, STREAM_SCHEMES)
            assert f"{source.name} {source.address}".encode()
            accepted_count += 1
    assert accepted_count > 50
