"""The feeds of one watch, which may be added while it runs."""

import threading
import uuid
from pathlib import Path

from ..mission.store.connection import open_store
from ..mission.store.live_feeds import register_live_feed
from ..mission.store.pod import save_pod_profile
from ..schemas.pod import PodProfile
from .brokers.clients import get_consumer_group
from .feed import LiveFeed


class FeedRegistry:
    def __init__(
        self, directory: Path, fps: float, min_score: float, pod_profile: PodProfile = PodProfile(None)
    ) -> None:
        self.pod_profile = pod_profile
        self.directory, self._fps, self.min_score = directory, fps, min_score
        self.consumer_group = get_consumer_group(directory)
        self.feeds: list[LiveFeed] = []  # other threads append, so iterate over a copy
        self.batch_ready = threading.Event()  # some feed has queued a batch
        self.graph_ready = threading.Event()  # the graph has loaded its models
        self.closed = threading.Event()  # no more feeds will be added

    def add_feed(
        self, name: str, source: str, address_key: str, max_lag_s: float | None, settings: str = "live"
    ) -> LiveFeed:
        """Registers a new feed in the mission. Its name has a suffix if `name` is taken."""
        with open_store(self.directory) as store:
            name = register_live_feed(store, name, f"{address_key}/{uuid.uuid4().hex}", self.min_score, settings)
            save_pod_profile(store, [name], self.pod_profile)
        self.feeds.append(feed := LiveFeed(name, source, self._fps, max_lag_s, self.batch_ready))
        return feed

    @property
    def is_done(self) -> bool:
        return self.closed.is_set() and all(feed.has_ended for feed in list(self.feeds))
