"""Maps a model's classes to kinds."""

import difflib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...schemas.detection import KINDS
from ...schemas.errors import InvalidSettingError
from ...schemas.labels import infer_kind, is_ignored_category
from ...schemas.scan import IGNORED_KIND, OTHER_CLASSES

# By class count: COCO's contiguous ids, and its original ones. They apply to an export that names no class.
COCO_NAMES = {80: {0: "person", 8: "boat"}, 91: {1: "person", 9: "boat"}}
BACKGROUND_NAMES = "background", "__background__", "no object", "no-object"
MAX_LISTED_CLASSES = 12  # of each kind


@dataclass(frozen=True)
class ClassTable:
    names: tuple[str, ...]  # by class id; "" for a class without a name
    kinds: Mapping[int, str]  # by class id; each is one of KINDS, or IGNORED_KIND
    default_kind: str  # of any other class id

    @classmethod
    def from_names(cls, names: Sequence[str], rules: Sequence[str] = ()) -> "ClassTable":
        """Takes each kind from the class's name, unless one of `rules`, each `CLASS=KIND`, sets it.

        A class that is neither a person nor a boat is an object: a model that mistakes a swimmer for a bird has still
        found the swimmer.

        Raises:
            InvalidSettingError: A rule names a class that the model does not have.
        """
        kinds_by_key = dict(rule.rsplit("=", 1) for rule in rules)
        default_kind = kinds_by_key.pop(OTHER_CLASSES, "object")
        kinds = {class_id: _infer_kind(name, default_kind) for class_id, name in enumerate(names)}
        for key, kind in kinds_by_key.items():
            kinds |= dict.fromkeys(_find_class_ids(key, names), kind)
        if {*kinds.values(), *([] if names else [default_kind])} == {IGNORED_KIND}:
            raise InvalidSettingError("model_classes ignores every class of the model, so nothing could be found")
        return cls(tuple(names), kinds, default_kind)

    def get_kind_indexes(self, class_ids: np.ndarray) -> np.ndarray:
        """Returns each class's index in KINDS, or -1 for an ignored class."""
        kinds = (self.kinds.get(class_id, self.default_kind) for class_id in class_ids.astype(int).tolist())
        return np.array([-1 if kind == IGNORED_KIND else KINDS.index(kind) for kind in kinds], int)

    def format_rows(self) -> list[str]:
        """Returns a line for each kind, with its classes' ids and names."""
        classes = defaultdict(list)
        for class_id, kind in sorted(self.kinds.items()):
            classes[kind].append(f"{class_id} {self.names[class_id] if self.names else ''}".strip())
        if not self.names:
            classes[self.default_kind].append("every other class" if self.kinds else "every class")
        rows = []
        for kind in (kind for kind in (*KINDS, IGNORED_KIND) if classes[kind]):
            listed, omitted_count = classes[kind][:MAX_LISTED_CLASSES], len(classes[kind]) - MAX_LISTED_CLASSES
            rows.append(f"{kind:<6} <- {', '.join(listed)}" + f" and {omitted_count} more" * (omitted_count > 0))
        return rows


def list_class_names(names: Mapping[int, str] | Sequence[str], class_count: int) -> tuple[str, ...]:
    """Returns a name for each class id below `class_count`, from an export's own `names` if it has any."""
    names_by_id = (names if isinstance(names, Mapping) else dict(enumerate(names))) or COCO_NAMES.get(class_count, {})
    return tuple(names_by_id.get(class_id, "") for class_id in range(class_count))


def _infer_kind(name: str, default_kind: str) -> str:
    if name.casefold() in BACKGROUND_NAMES or is_ignored_category(name):
        return IGNORED_KIND
    return default_kind if (kind := infer_kind(name)) == "object" else kind


def _find_class_ids(key: str, names: Sequence[str]) -> list[int]:
    if class_ids := [class_id for class_id, name in enumerate(names) if name.casefold() == key.casefold()]:
        return class_ids
    if key.isdecimal() and (not names or int(key) < len(names)):
        return [int(key)]
    similar = difflib.get_close_matches(key, names, 1)
    hint = (
        f"did you mean {similar[0]!r}?"
        if similar
        else "give a class's id, from 0" + f" to {len(names) - 1}" * bool(names)
    )
    raise InvalidSettingError(f"model_classes: the model has no class {key!r}; {hint}")
