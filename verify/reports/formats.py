"""What a report holds, and how it is written as HTML or LaTeX. Its text is plain, and is escaped on the way out."""

import base64
import io
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from pylatexenc.latexencode import RULE_DICT, RULE_REGEX, UnicodeToLatexEncoder
from pylatexenc.latexencode import UnicodeToLatexConversionRule as Rule

from verify import provenance
from verify.output.files import Record


@dataclass(frozen=True)
class Listing:
    """A table of text."""

    title: str
    note: str
    headers: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Report:
    """`faults` need the reader's attention, and come first. `figures` are by caption.

    `for_print` are narrow tables, which LaTeX has in the place of all the others.
    """

    title: str
    record: Record
    tally: Counter[str]
    summary: str
    faults: list[Listing]
    figures: dict[str, Figure]
    listings: list[Listing]
    remarks: list[str] = field(default_factory=list)
    for_print: list[Listing] | None = None

    def warnings(self) -> list[str]:
        if changed := provenance.differences(self.record.versions):
            return [f"These results are not current: other code made them ({changed}). Repeat the command."]
        return []


def number(value: float | None, digits: int = 4) -> str:
    return "" if value is None or value != value else f"{value:.{digits}g}"


def with_error(value: float, error: float) -> str:
    """The error has two digits, unless the value would then need more than four.

    >>> with_error(0.051234, 0.00123), with_error(0.25, 0), with_error(3.21e-7, 1.5e-8)
    ('0.0512 ± 0.0012', '0.25', '(3.21 ± 0.15)e-7')
    """
    if not (math.isfinite(value) and 1e-10 * abs(value) < error < math.inf):
        return number(value)
    size = math.floor(math.log10(max(abs(value), error)))
    last = max(math.floor(math.log10(error)) - 1, size - 3)  # the place of the last digit
    power, error = 0 if -4 < size < 5 else size, max(error, 10.0**last)
    text = " ± ".join(f"{each / 10**power:.{max(0, power - last)}f}" for each in (value, error))
    return f"({text})e{power}" if power else text


def interval(low: float, high: float) -> str:
    return f"[{number(low)}, {number(high)}]" if number(low) else ""


# Reports as one HTML page that loads nothing and runs nothing.

_MOST_HTML_ROWS = 1000


def to_html(reports: Sequence[Report]) -> str:
    environment = Environment(
        loader=PackageLoader("verify.reports", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html").render(reports=reports, most_rows=_MOST_HTML_ROWS, inline=_inline)


def _inline(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="png", dpi=200)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


# A report's tables as LaTeX, in ASCII, for a document that loads amssymb, booktabs and longtable.

_SYMBOLS = {"−": "-", "√": r"\surd", "|": "|", "‖": r"\|", "′": "'", "ᵀ": r"^\top", "⊗": r"\otimes", "ℓ": r"\ell"}
_SYMBOLS |= {each: "^{" + normalize("NFKC", each).replace("−", "-") + "}" for each in "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ"}
_SYMBOLS |= {each: "_{" + normalize("NFKC", each).replace("−", "-") + "}" for each in "₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖ"}
_SYMBOLS |= {each: r"\frac{" + normalize("NFKC", each).replace("⁄", "}{") + "}" for each in "½¼¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
_ACCENTS = {"\u0302": r"\hat", "\u0303": r"\tilde"}
_WRAPPED_FROM = 24
_MATH = {ord(character): rf"\ensuremath{{{code}}}" for character, code in _SYMBOLS.items()} | {ord('"'): "''"}
_PATTERNS = [
    (re.compile("(.)([\u0302\u0303])"), lambda m: rf"\ensuremath{{{_ACCENTS[m[2]]}{{\mbox{{{latex_text(m[1])}}}}}}}"),
    (re.compile(r"(?:(?<=ε)|(?<=\b[fE]))_(X|Z|lm)\b"), r"\\ensuremath{_{\1}}"),
    (re.compile(r"(?:(?<!\w)|(?<=[\d)]e))-(?=\d)"), r"\\ensuremath{-}"),  # a line may break after a hyphen
    (re.compile("·"), r"\\ensuremath{\\cdot}\\allowbreak{}"),
]
_RULES = [Rule(RULE_REGEX, _PATTERNS), Rule(RULE_DICT, _MATH), "defaults"]
_ENCODER = UnicodeToLatexEncoder(conversion_rules=_RULES, unknown_char_policy="unihex", unknown_char_warning=False)


def latex_text(text: str) -> str:
    r"""Any text as LaTeX in ASCII.

    >>> print(latex_text("μ̂ & 5%"))
    \ensuremath{\hat{\mbox{\ensuremath{\mu}}}} \& 5\%
    """
    return str(_ENCODER.unicode_to_latex(" ".join(text.split())))


def to_latex(reports: Sequence[Report]) -> str:
    lines = [r"% Needs \usepackage{amssymb,booktabs,longtable}"]
    for report in reports:
        lines += ["% " + " ".join(text.split()) for text in (report.record.command, report.record.versions)]
        lines += [rf"\textbf{{{latex_text(warning)}}}" for warning in report.warnings()]
        listings = [*report.faults, *report.listings] if report.for_print is None else report.for_print
        lines += [_latex_table(listing) for listing in listings if listing.rows]
    return "\n".join(lines) + "\n"


def _latex_table(listing: Listing) -> str:
    def line(texts: list[str]) -> str:
        # The braces keep a leading [ or * from the \\ before it.
        return "{}" + " & ".join(map(latex_text, texts)) + r" \\"

    widths = [max(map(len, column)) for column in zip(listing.headers, *listing.rows, strict=True)]
    # The columns that wrap share what the others leave of the line, at about half an em a character.
    narrow = [width for width in widths if width <= _WRAPPED_FROM]
    room = rf"(\linewidth-{2 * len(widths)}\tabcolsep-{0.52 * sum(narrow):.1f}em)/{len(widths) - len(narrow)}"
    wrapped = rf"p{{\dimexpr\ifdim\dimexpr{room}<6em 6em\else{room}\fi\relax}}"
    columns = "".join(wrapped if width > _WRAPPED_FROM else "l" for width in widths)
    head = [r"\toprule", line(listing.headers), r"\midrule"]
    caption = rf"\caption{{{latex_text(f'{listing.title}. {listing.note}')}}} \\"
    body = [caption, *head, r"\endfirsthead", *head, r"\endhead", *map(line, listing.rows), r"\bottomrule"]
    return "\n".join(
        ["", rf"{{\footnotesize\tabcolsep=4pt\begin{{longtable}}{{{columns}}}", *body, r"\end{longtable}}"]
    )
