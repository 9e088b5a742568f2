"""What `run` prints: a line for each claim, or with --details a row for each case and every part."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from verify.claims import CLAIMS, in_words
from verify.core.intervals import FALSE_ALARM
from verify.core.result import MEANINGS, Result, Verdict
from verify.output.terminal import console, plain_table, print_wrapped, unbroken
from verify.suite import FailedCheck

# The central claims, each with the case whose two sides are shown.
_CENTRAL = {
    "factorisation": "lda",
    "redundancy": "lda eps=0.02",
    "short-landmarks": "lda",
    "error-transform": "lda perturbed",
}
_SECTIONS = ("Central claims", "Supporting claims", "Printed in a paper but false, so expected to be refuted")
_FEW_CLAIMS = 8
_ROOMY_WIDTH = 160
_ALARM = "bold red"


def print_on_cases(
    results: Sequence[Result], faults: Sequence[FailedCheck], details: bool, every_model: bool = False
) -> None:
    """The catalogue's own cases, each of which has an expected verdict. `every_model` shows the sides on each."""
    if details:
        _print_details(results, own_model=False)
    by_claim = {name: [result for result in results if result.claim == name] for name in CLAIMS}
    failed = {fault.claim for fault in faults}
    names = [name for name in CLAIMS if by_claim[name] or name in failed]
    outcomes = {name: "FAILED" if name in failed else _outcome(by_claim[name]) for name in names}
    name_width, outcome_width = max(map(len, names)), max(map(len, outcomes.values()))
    for section, group in groupby(sorted(names, key=_section), key=_section):
        print_wrapped(_SECTIONS[section], style="bold")
        for name in group:
            head = f"  {name:<{name_width}}  {outcomes[name]:<{outcome_width}} "
            print_wrapped(head, in_words(CLAIMS[name]), _ALARM if outcomes[name].isupper() else None)
            if every_model:
                for result in (result for result in by_claim[name] if not result.twin):
                    print_wrapped("    ", f"{result.model}, {result.verdict}: {_both_sides(result)}")
            elif by_claim[name] and (name in _CENTRAL or len(names) <= _FEW_CLAIMS):
                shown = next((r for r in by_claim[name] if r.model == _CENTRAL.get(name)), by_claim[name][0])
                print_wrapped("    ", f"{shown.model}: {_both_sides(shown)}")
    print()
    for result in results:
        if not result.as_expected:
            twin = f", twin {result.twin}" if result.twin else ""
            print_wrapped("", f"{result.claim} on {result.model}{twin}: {_marked(result, False)}", _ALARM)
            print_wrapped("    ", _both_sides(result))
    if n_vacuous := sum(result.verdict == Verdict.VACUOUS for result in results):
        print_wrapped("", f"{_plural(n_vacuous, 'case')} came out {MEANINGS[Verdict.VACUOUS]}")
    if any(result.twin for result in results):
        print_wrapped("", "A false twin is a claim made wrong on purpose, to show that its check can fail.")
    if not details:
        print_wrapped("", f"--details shows {'all ' * (len(results) > 1)}{_plural(len(results), 'case')}.")
    print_wrapped("", _conclusion(outcomes, results, faults), "bold")


def print_on_model(results: Sequence[Result], faults: Sequence[FailedCheck], details: bool) -> None:
    """The user's own model, of which nothing is known in advance."""
    if not results:
        return
    if details:
        _print_details(results, own_model=True)
    print_wrapped("", f"On {results[0].model}", "bold")
    width = max(len(result.claim) for result in results)
    for result in results:
        sides = result.deciding_part.sides() if len(results) > _FEW_CLAIMS else ""
        if result.claim in _CENTRAL or not sides or result.surprising(True):
            sides = _both_sides(result)
        style = _ALARM if result.surprising(True) else None
        print_wrapped(f"  {result.claim:<{width}}  ", f"{_marked(result, True)}: {sides}", style)
    print()
    tally = Counter(result.verdict for result in results)
    for verdict in tally:
        if verdict in MEANINGS:
            print_wrapped("", MEANINGS[verdict] + " Raise --effort." * (verdict == Verdict.INCONCLUSIVE))
    surprises = sum(result.surprising(True) for result in results)
    counts = [f"{count} {verdict}" for verdict, count in tally.most_common()]
    counts += [f"{len(faults)} not run"] * bool(faults)
    print_wrapped("", f"{', '.join(counts)}; {surprises or 'none'} violated unexpectedly", "bold")


def _section(name: str) -> int:
    return 0 if name in _CENTRAL else 2 if CLAIMS[name].repaired_by else 1


def _outcome(results: Sequence[Result]) -> str:
    """One word for all of a claim's cases, in capitals if something is wrong."""
    if not all(result.as_expected for result in results):
        return "UNEXPECTED"
    if CLAIMS[results[0].claim].repaired_by:
        return "refuted"
    return "holds" if any(result.verdict == Verdict.HOLDS for result in results) else "vacuous"


def _both_sides(result: Result) -> str:
    part = result.deciding_part
    return part.note if part.left is None else f"{part.name}: {unbroken(part.sides())}"


def _marked(result: Result, own_model: bool) -> str:
    if result.surprising(own_model):
        return f"{result.verdict}, EXPECTED {result.expected}"
    return f"{result.verdict}, as expected" if result.as_expected and result.why else str(result.verdict)


def _conclusion(outcomes: dict[str, str], results: Sequence[Result], faults: Sequence[FailedCheck]) -> str:
    n_good = sum(not outcome.isupper() for outcome in outcomes.values())
    phrases = [f"{_share(n_good, len(outcomes), 'claim')} came out as expected"]
    twins = [result for result in results if result.twin and result.expected == Verdict.VIOLATED]
    if n_twins := len({(result.claim, result.twin) for result in twins}):
        n_missed = len({(result.claim, result.twin) for result in twins if not result.as_expected})
        verb = "was" if n_twins == 1 else "were"
        phrases.append(f"{_share(n_twins - n_missed, n_twins, 'false twin')} {verb} caught")
    if faults:
        phrases.append(f"{_plural(len(faults), 'case')} failed to run")
    return "; ".join(phrases)


def _share(some: int, total: int, noun: str) -> str:
    if some < total:
        return f"{some} of {_plural(total, noun)}"
    return {1: f"the {noun}", 2: f"both {noun}s"}.get(total, f"all {total} {noun}s")


def _plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _print_details(results: Sequence[Result], own_model: bool) -> None:
    out = console()
    for result in results:
        out.print(f"{result}\n", soft_wrap=True)
    if not own_model:
        _print_cases(results)
    if any(not part.exact and part.interval for result in results for part in result.parts):
        out.print(f"All the intervals share one false-alarm budget of {FALSE_ALARM:.0%}.\n")


def _print_cases(results: Sequence[Result]) -> None:
    out = console()
    extras = ["bag of words", "deciding part"] if out.width >= _ROOMY_WIDTH else []
    table = plain_table("claim and model", "verdict", "sides [interval]", *extras)
    for claim, group in groupby(results, key=lambda result: result.claim):
        table.add_row(claim + " (known false)" * bool(CLAIMS[claim].repaired_by), style="bold")
        for result in group:
            part, control = result.deciding_part, result.details.get("bag_of_words_risk")
            model = f"  {result.model}" + (f", twin {result.twin}" if result.twin else "")
            verdict = Text(_marked(result, False), style="" if result.as_expected else _ALARM)
            cells = ["" if control is None else f"{control.value:.3g}", part.name]
            table.add_row(model, verdict, part.sides(), *cells[: len(extras)])
    out.print(table)
    out.print()
