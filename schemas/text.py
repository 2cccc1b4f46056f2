"""Makes file names storable as text."""


def escape_surrogates(text: str) -> str:
    """Escapes the surrogates that stand for undecodable bytes in a file name, which UTF-8 cannot encode."""
    return text.encode(errors="backslashreplace").decode()
