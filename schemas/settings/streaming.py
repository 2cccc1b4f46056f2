"""Settings for live feeds."""

from dataclasses import dataclass

from .fields import Settings, define_setting, make_range_parser

MIN_MESSAGE_KB = 2


@dataclass(frozen=True)
class WatchSettings(Settings):
    duration: float | None = define_setting(
        None,
        "seconds after which to stop (default: run until Ctrl+C, or until every source has ended)",
        make_range_parser(0, 1e9),
    )
    max_lag: float = define_setting(
        1.0,
        "seconds that a direct feed may wait before fewer of its frames are analysed. "
        "Higher drops fewer frames in a burst of load, alerts later, and takes more memory",
        make_range_parser(0.1, 600),
    )
    disk_gb: float = define_setting(
        10.0,
        "gigabytes of disk for recordings, beyond which the oldest are deleted. A broker's backlog may take as much"
        " again",
        make_range_parser(0.001, 1e6),
    )
    record: bool = define_setting(
        True, "save the video of each directly received feed in the mission directory, without re-encoding"
    )


@dataclass(frozen=True)
class UplinkSettings(Settings):
    duration: float | None = define_setting(
        None,
        "seconds after which to stop (default: run until Ctrl+C, or until every source has ended)",
        make_range_parser(0, 1e9),
    )
    spool: str = define_setting(
        "~/.seaspot/uplink", "the directory in which clips wait while the broker cannot be reached"
    )
    disk_gb: float = define_setting(
        10.0, "gigabytes of disk for waiting clips, beyond which the oldest are lost", make_range_parser(0.001, 1e6)
    )
    message_kb: int = define_setting(
        900,
        "the largest message to publish, in kilobytes; lowered automatically if the broker refuses that size",
        make_range_parser(MIN_MESSAGE_KB, 9000, int),
    )
