"""Functions of the views that are made from the label by conditional means, and their names."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction

# A sum of multiples of words. "XZf" is E[E[f | Z] | X], and "Ef" is the mean of f. Outside the decidable class a word
# may also end in a function of X: "m" is the critic's μ̂, and "h" and "k" are the readouts of Lemma 2 for g* and for ĝ.
Function = tuple[tuple[str, Fraction], ...]


def function(weights: Mapping[str, Fraction | int]) -> Function:
    """A `Function` in its canonical form: shorter words first, and no weight of 0."""
    words = sorted(weights, key=lambda word: (len(word), word))
    return tuple((word, Fraction(weights[word])) for word in words if weights[word])


def combined(*terms: tuple[Fraction | int, Function]) -> Function:
    """The sum of some (weight, function) pairs."""
    weights: dict[str, Fraction] = defaultdict(Fraction)
    for times, h in terms:
        for word, weight in h:
            weights[word] += times * weight
    return function(weights)


def given(view: str, h: Function) -> Function:
    """E[h | X] or E[h | Z], or for the view "E" the mean of h."""

    def longer(word: str) -> str:
        if "E" in (view, word[0]):
            return "E" + word[-1]
        return word if word[0] == view or (view == "X" and word in "mhk") else view + word

    return combined(*((1, ((longer(word), weight),)) for word, weight in h))


GAP_X, GAP_Z = function({"f": -1, "Xf": 1}), function({"f": -1, "Zf": 1})


def function_name(h: Function) -> str:
    """The function as a formula.

    >>> function_name(function({"f": -1, "Xf": Fraction(1, 2), "ZXf": Fraction(1, 2)}))
    '(1/2)·f_X + (1/2)·E[f_X | Z] − f'
    """
    return format_sum([(weight, _word(word)) for word, weight in sorted(h, key=lambda term: term[1] < 0)])


def square_name(h: Function) -> str:
    """The usual name of E[h²] if it has one, such as ε_X, or else its formula."""
    known = {
        GAP_X: "ε_X",
        GAP_Z: "ε_Z",
        function({"f": -1, "XZf": 1}): "risk(μ)",
        function({"f": -1, "Ef": 1}): "Var f",
        function({"Ef": 1}): "E[f]²",
        function({"m": -1, "XZf": 1}): "E[(μ̂ − μ)²]",
        function({"h": -1, "XZf": 1}): "E[(h − μ)²]",
        function({"k": -1, "m": 1}): "E[(ĥ − μ̂)²]",
        **{function({"f": -1, word: 1}): f"risk({_word(word)})" for word in "mhk"},
    }
    return known.get(h) or (f"E[{function_name(h)}²]" if h == function({h[0][0]: 1}) else f"E[({function_name(h)})²]")


def format_sum(terms: list[tuple[Fraction, str]]) -> str:
    """A sum of multiples of names, as a formula."""

    def multiple(size: Fraction, name: str) -> str:
        if name == "1" or size == 1:
            return name if size == 1 else str(size)
        return (f"{size}·{name}" if size.denominator == 1 else f"({size})·{name}").replace("·1/", "/", 1)

    text = "".join(f" {'−' if weight < 0 else '+'} {multiple(abs(weight), name)}" for weight, name in terms if weight)
    return ("−" + text[3:] if text.startswith(" − ") else text[3:]) or "0"


def _word(word: str) -> str:
    known = {"f": "f", "Xf": "f_X", "Zf": "f_Z", "XZf": "μ", "m": "μ̂", "h": "h", "k": "ĥ"}
    return known.get(word) or (f"E[{_word(word[1:])}]" if word[0] == "E" else f"E[{_word(word[1:])} | {word[0]}]")
