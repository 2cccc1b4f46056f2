"""Settings for the operator's page."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import InvalidSettingError
from .fields import Settings, define_setting, make_range_parser

DEFAULT_PORT = 8750


def is_tile_url(text: str) -> bool:
    return bool(re.match(r"https?://[\w.:-]+/", text)) and all(part in text for part in ("{z}", "{x}", "{y}"))


def _parse_tile_source(text: str) -> str:
    if not is_tile_url(text) and ("://" in text or not text.lower().endswith((".mbtiles", ".pmtiles"))):
        raise ValueError("must be an .mbtiles or .pmtiles file, or an address such as http://HOST/{z}/{x}/{y}.png")
    return text


@dataclass(frozen=True)
class ServeSettings(Settings):
    port: int | None = define_setting(
        None,
        f"the TCP port of the operator's page (default: {DEFAULT_PORT}, or a free one if that is taken)",
        make_range_parser(0, 65535, int),
    )
    host: str = define_setting(
        "127.0.0.1",
        "the address that the operator's page listens on. 0.0.0.0 lets in other devices that have the printed link",
    )
    tiles: str | None = define_setting(
        None,
        "a base map for the chart: a raster .mbtiles or .pmtiles file, which the mission remembers and the report "
        "shows too, or a URL as http://HOST/{z}/{x}/{y}.png, whose host learns where you search (default: the "
        "mission's file, or only a coastline)",
        _parse_tile_source,
    )
    tls_cert: Path | None = define_setting(
        None, "serve the page over HTTPS, with this PEM certificate and its chain (default: plain HTTP)"
    )
    tls_key: Path | None = define_setting(None, "the PEM private key, if it is not in the --tls-cert file")
    token_file: Path | None = define_setting(
        None, "a file that holds the page's access token, which then stays the same across restarts"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tls_key and not self.tls_cert:
            raise InvalidSettingError("--tls-key needs --tls-cert too")

    @property
    def scheme(self) -> str:
        return "https" if self.tls_cert else "http"
