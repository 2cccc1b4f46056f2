"""XML building blocks for the KML and GPX writers."""

import re
from xml.etree.ElementTree import Element, SubElement

_INVALID_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def add_text_element(parent: Element, tag: str, text: str) -> None:
    """Appends an element that holds `text`, with the characters that XML 1.0 forbids replaced."""
    SubElement(parent, tag).text = _INVALID_CHARACTERS.sub("\ufffd", text)
