"""Expands ${VARIABLE} and ${file:PATH} in a setting's text, so that secrets stay out of the command line."""

import os
import re
from pathlib import Path
from urllib.parse import quote

_REFERENCE = re.compile(r"(\$?)\$\{(file:)?([^}]*)\}")


def expand_references(text: str) -> str:
    """Returns `text` with each reference replaced. `$${` is a literal `${`. Raises ValueError for a missing secret.

    A secret in a URL's login or query is percent-encoded, so it may hold any character.
    """

    def expand_reference(match: re.Match[str]) -> str:
        is_escaped, is_file, name = match.groups()
        if is_escaped:
            return match[0][1:]
        secret = read_secret_file(Path(name)) if is_file else os.environ.get(name)
        if not secret:
            raise ValueError(f"the variable {name} is not set")
        before, after = (_REFERENCE.sub("", part) for part in (text[: match.start()], text[match.end() :]))
        is_in_login = re.search(r"://[^/]*$", before) and re.match(r"[^/]*@", after)
        is_in_query = re.search(r"://.*\?.*=$", before)
        return quote(secret, safe="") if is_in_login or is_in_query else secret

    return _REFERENCE.sub(expand_reference, text)


def read_secret_file(path: Path) -> str:
    """Returns the file's text without its final line break. Raises ValueError if it is unreadable or empty."""
    try:
        secret = path.expanduser().read_text("utf-8-sig").rstrip("\n")
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text") from None
    if not secret:
        raise ValueError(f"{path}: it is empty")
    return secret
