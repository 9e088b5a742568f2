"""A proof as plain data. It holds no free text, so the checker answers for every entry."""

from typing import Any

from verify.proving.deciding import Case
from verify.proving.terms import Function, Inequality, Side

FORMAT_VERSION = 1


def certificate(inequality: Inequality, cases: list[Case]) -> dict[str, Any]:
    root = (
        {"root": {"times": str(inequality.root), "of": [*map(_function, inequality.pair)]}} if inequality.root else {}
    )
    return {
        "format_version": FORMAT_VERSION,
        "left": _side(inequality.left),
        "right": _side(inequality.right) | root,
        "cases": [_case(case) for case in cases],
    }


def _function(h: Function) -> dict[str, str]:
    return {word: str(weight) for word, weight in h}


def _side(side: Side) -> dict[str, Any]:
    squares = [{"times": str(weight), "of": _function(h)} for h, weight in side.squares]
    return {"squares": squares, "eps": str(side.eps)}


def _case(case: Case) -> dict[str, Any]:
    slack = {
        name: [[str(coefficient), *powers] for powers, coefficient in entry.terms() if coefficient]
        for name, entry in case.slack._asdict().items()
    }
    return {"w": [*map(str, case.span)], "t": [*map(str, case.t)], "slack": slack}
