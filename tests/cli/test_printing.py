import io
import sys

from commands import picture


def test_any_path_prints_on_a_legacy_console(run, monkeypatch):
    picture("снимки/細胞.png")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    run("segment снимки -o итог")
    assert ascii("итог").strip("'").encode() in console.buffer.getvalue()
