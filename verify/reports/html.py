"""Reports as one HTML page that loads nothing and runs nothing."""

import base64
import io
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from verify.reports.contents import Report

_MOST_ROWS = 1000


def render(reports: Sequence[Report]) -> str:
    environment = Environment(
        loader=PackageLoader("verify.reports", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html").render(reports=reports, most_rows=_MOST_ROWS, inline=_inline)


def _inline(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="png", dpi=200)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
