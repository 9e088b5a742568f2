"""The topic-verify command. Exit status: 0 as expected, 1 an unexpected verdict or a failed case, 2 bad input.

Each command imports what it needs when it is called, so that `--help` is quick.
"""

import gc
import io
import sys
from importlib import metadata
from typing import Annotated

import typer

from verify.cli.claims import list_claims, prove, tighten
from verify.cli.corpus import inspect
from verify.cli.embed import embed
from verify.cli.figures import figures
from verify.cli.recover import recover
from verify.cli.report import report
from verify.cli.run import run
from verify.cli.study import study
from verify.cli.sweep import sweep

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"topic-verify {metadata.version('topic-verify')}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    """Test the theory of contrastive learning on topic models, where the truth is exact. Start with run."""


app.command()(run)
app.command("list")(list_claims)
for command in (prove, tighten, figures, sweep, report, recover, inspect, embed, study):
    app.command()(command)


def main() -> None:
    # Full collections walk the libraries' objects again and again as they load, and free next to nothing.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    # The statements have Greek letters, and redirected output is not UTF-8 on every system. The error handler is for
    # names of files that are not valid text.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="topic-verify", standalone_mode=False)
    except (typer.TyperException, ValueError, OSError) as error:
        cause = error.format_message() if isinstance(error, typer.TyperException) else error
        print(f"error: {cause}", file=sys.stderr)
        status = 2
    sys.exit(status or 0)
