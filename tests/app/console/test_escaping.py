import io
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from seaspot.app.cli import main
from seaspot.app.console.escaping import EscapingStream


def test_main_escapes_control_characters_in_file_names(tmp_path, capsys):
    name = "a\x1b]0;title\x07\x9b2J\rb\nc\u202e海.mp4"
    assert main(["telemetry", str(tmp_path / name)]) == 2
    error = capsys.readouterr().err
    assert r"a\x1b]0;title\x07\x9b2J\rb\nc\u202e海.mp4" in error
    assert error.removesuffix("\n").isprintable()


@given(st.text(st.characters(max_codepoint=0xFF)))
def test_escaping_stream_passes_only_tabs_and_line_feeds(text):
    EscapingStream(output := io.StringIO()).write(f"name: {text}")
    assert {character for character in output.getvalue() if unicodedata.category(character) == "Cc"} <= {"\t", "\n"}
    assert output.getvalue().count("\n") == text.count("\n")
