"""The subset of the COCO annotation format that seaspot reads."""

import msgspec

CocoId = int | str


class CocoImage(msgspec.Struct):
    id: CocoId
    file_name: str
    width: float | None = None
    height: float | None = None
    group: str | int | float | None = None  # an extension: images with equal values share a fold


class CocoAnnotation(msgspec.Struct):
    image_id: CocoId
    category_id: CocoId
    bbox: tuple[float, float, float, float]  # left, top, width and height in pixels
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None  # from converters of Pascal VOC's `difficult`


class CocoCategory(msgspec.Struct):
    id: CocoId
    name: str


class CocoIndex(msgspec.Struct):
    """The images and categories of a COCO file. Test sets are published without annotations."""

    images: list[CocoImage]
    categories: list[CocoCategory]


class CocoDocument(CocoIndex):
    annotations: list[CocoAnnotation]
