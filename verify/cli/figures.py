"""topic-verify figures."""

from pathlib import Path
from typing import Annotated

import typer


def figures(
    names: Annotated[list[str] | None, typer.Argument(metavar="[FIGURE]...", help="Default: every figure.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder to write into.")] = Path("figures"),
) -> None:
    """Measure and draw the figures, as PNG and PDF beside their data."""
    from verify.plots.figures import redraw  # pandas and matplotlib are slow to import

    print(f"wrote to {out}: {', '.join(redraw(out, names or []))}")
