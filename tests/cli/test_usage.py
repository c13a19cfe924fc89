"""What the command prints for a wrong command line."""

from tests.support.repos import said


def test_a_usage_error_has_no_colour_codes(capsys, monkeypatch):
    """Python 3.14 colours the usage of a parser whose `color` is set, if the terminal has colours."""
    monkeypatch.setenv("FORCE_COLOR", "1")
    usage = __import__("argparse").ArgumentParser.format_usage
    monkeypatch.setattr(
        "argparse.ArgumentParser.format_usage", lambda self: "\x1b[1m" * getattr(self, "color", True) + usage(self)
    )
    assert said(capsys, "check", "--wrong", status=2).err.startswith("usage: multi-df check")
