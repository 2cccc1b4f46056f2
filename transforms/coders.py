"""Explicit, deterministic coders for elements that are shuffled or stored in state."""

from typing import Any

from apache_beam.coders.coders import Coder
from apache_beam.coders.typecoders import registry

from ..schemas import serialization
from ..schemas.frame_batch import FrameBatch
from ..schemas.window import Window
from ..streaming.brokers.messages import MessageChunk


class RecordCoder(Coder):
    def __init__(self, record_type: type) -> None:
        self._record_type = record_type

    @classmethod
    def from_type_hint(cls, unused_typehint: Any, unused_registry: Any) -> "RecordCoder":
        return cls(unused_typehint)  # Beam fixes the parameter names

    def encode(self, value: Any) -> bytes:
        return serialization.encode(value)

    def decode(self, encoded: bytes) -> Any:
        return serialization.decode(encoded, self._record_type)

    def is_deterministic(self) -> bool:
        return True

    def to_type_hint(self) -> type:
        return self._record_type


class FrameBatchCoder(Coder):
    """Estimates a size only. Beam samples element sizes between steps, and would otherwise pickle the frames."""

    def estimate_size(self, value: FrameBatch) -> int:
        return value.size_bytes

    def encode(self, value: FrameBatch) -> bytes:
        raise TypeError("a FrameBatch cannot cross a shuffle, Flatten or state: apply DetectObjects directly to it")

    def decode(self, encoded: bytes) -> FrameBatch:
        raise TypeError("a FrameBatch is never encoded")

    def to_type_hint(self) -> type:
        return FrameBatch


registry.register_coder(FrameBatch, FrameBatchCoder)
registry.register_coder(MessageChunk, RecordCoder)
registry.register_coder(Window, RecordCoder)
