"""A report's tables as LaTeX, in ASCII, for a document that loads amssymb, booktabs and longtable."""

import re
import unicodedata
from collections.abc import Sequence

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from verify.reporting.contents import Listing, Report

_SYMBOLS = {"−": "-", "√": r"\surd", "|": "|", "‖": r"\|", "′": "'", "ᵀ": r"^\top", "⊗": r"\otimes", "ℓ": r"\ell"}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_WRAPPED_FROM = 24


def _scripts() -> dict[str, str]:
    found = {}
    for character in "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖ":
        kind, base = unicodedata.decomposition(character).split()
        found[character] = _SCRIPTS[kind] + "{" + chr(int(base, 16)).replace("−", "-") + "}"
    return found


_MATH = {ord(character): rf"\ensuremath{{{math}}}" for character, math in (_SYMBOLS | _scripts()).items()}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, _MATH | {ord('"'): "''"}), "defaults"],
    unknown_char_policy="unihex",
    unknown_char_warning=False,
)


def escaped(text: str) -> str:
    r"""
    >>> print(escaped("μ̂ & 5%"))
    \ensuremath{\hat{\mbox{\ensuremath{\mu}}}} \& 5\%
    """
    pieces = re.split("(.)\u0302", " ".join(text.split()))  # every other piece wears a hat
    encoded = [str(_ENCODER.unicode_to_latex(piece)) for piece in pieces]
    return "".join(rf"\ensuremath{{\hat{{\mbox{{{piece}}}}}}}" if i % 2 else piece for i, piece in enumerate(encoded))


def render(reports: Sequence[Report]) -> str:
    lines = [r"% Needs \usepackage{amssymb,booktabs,longtable}"]
    for report in reports:
        lines += ["% " + " ".join(text.split()) for text in (report.record.command, report.record.versions)]
        lines += [rf"\textbf{{{escaped(warning)}}}" for warning in report.warnings()]
        lines += [_table(listing) for listing in (*report.faults, *report.listings) if listing.rows]
    return "\n".join(lines) + "\n"


def _table(listing: Listing) -> str:
    def line(texts: list[str]) -> str:
        # The braces keep a leading [ or * from the \\ before it.
        return "{}" + " & ".join(map(escaped, texts)) + r" \\"

    widths = [max(map(len, column)) for column in zip(listing.headers, *listing.rows, strict=True)]
    share = 0.5 / max(1, sum(width > _WRAPPED_FROM for width in widths))
    columns = "".join(rf"p{{{share:.2f}\linewidth}}" if width > _WRAPPED_FROM else "l" for width in widths)
    head = [r"\toprule", line(listing.headers), r"\midrule"]
    caption = rf"\caption{{{escaped(f'{listing.title}. {listing.note}')}}} \\"
    body = [caption, *head, r"\endfirsthead", *head, r"\endhead", *map(line, listing.rows), r"\bottomrule"]
    return "\n".join(["", rf"\begin{{longtable}}{{{columns}}}", *body, r"\end{longtable}"])
