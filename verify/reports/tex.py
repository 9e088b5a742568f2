"""A report's tables as LaTeX, in ASCII, for a document that loads amssymb, booktabs and longtable."""

import re
import unicodedata
from collections.abc import Sequence

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from verify.reports.contents import Listing, Report

_SYMBOLS = {"−": "-", "√": r"\surd", "|": "|", "‖": r"\|", "′": "'", "ᵀ": r"^\top", "⊗": r"\otimes", "ℓ": r"\ell"}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_ACCENTS = {"\u0302": r"\hat", "\u0303": r"\tilde"}
_WRAPPED_FROM = 24


def _composed() -> dict[str, str]:
    """Scripts and fractions, from Unicode's own account of them."""
    found = {}
    for character in "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖ":
        kind, base = unicodedata.decomposition(character).split()
        found[character] = _SCRIPTS[kind] + "{" + chr(int(base, 16)).replace("−", "-") + "}"
    for character in "½¼¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞":
        found[character] = r"\frac{{{}}}{{{}}}".format(*unicodedata.normalize("NFKC", character).split("⁄"))
    return found


_MATH = {ord(character): rf"\ensuremath{{{math}}}" for character, math in (_SYMBOLS | _composed()).items()}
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
    pieces = re.split(f"(.[{''.join(_ACCENTS)}])", " ".join(text.split()))  # every other piece wears an accent
    return "".join(
        rf"\ensuremath{{{_ACCENTS[piece[1]]}{{\mbox{{{_ENCODER.unicode_to_latex(piece[0])}}}}}}}"
        if i % 2
        else str(_ENCODER.unicode_to_latex(piece))
        for i, piece in enumerate(pieces)
    )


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
    # The columns that wrap share what the others leave of the line, at about half an em a character.
    narrow = [width for width in widths if width <= _WRAPPED_FROM]
    room = rf"(\linewidth-{2 * len(widths)}\tabcolsep-{0.52 * sum(narrow):.1f}em)/{len(widths) - len(narrow)}"
    wrapped = rf"p{{\dimexpr\ifdim\dimexpr{room}<8em 8em\else{room}\fi\relax}}"
    columns = "".join(wrapped if width > _WRAPPED_FROM else "l" for width in widths)
    head = [r"\toprule", line(listing.headers), r"\midrule"]
    caption = rf"\caption{{{escaped(f'{listing.title}. {listing.note}')}}} \\"
    body = [caption, *head, r"\endfirsthead", *head, r"\endhead", *map(line, listing.rows), r"\bottomrule"]
    return "\n".join(["", rf"\begin{{longtable}}{{{columns}}}", *body, r"\end{longtable}"])
