"""The public interface as plain data. After a release, `python -m tests.released.interface` pins it afresh."""

import contextlib
import dataclasses
import enum
import inspect
import io
import json
import re
from importlib import import_module
from pathlib import Path

import typer

import topicsim
import verify
from verify.cli import app
from verify.figures.figures import FIGURES

SNAPSHOT = Path(__file__).with_name("interface.json")
PACKAGES = ("topicsim", "contrastive", "verify", "verify.corpora")


def parameters(function):
    """Those that may be given by position, in order; those that may be given by name; those that must be given."""
    try:
        found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    except ValueError:  # an exception that inherits its signature from C
        found = []
    plain = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {
        "in_order": [p.name for p in plain if p.kind != p.KEYWORD_ONLY],
        "by_name": [p.name for p in plain if p.kind != p.POSITIONAL_ONLY],
        "required": [p.name for p in plain if p.default is p.empty],
    }


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.partition(".")[0] in PACKAGES]
    names = {name for base in ours for name in vars(base)}
    names |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    found = {name: getattr(kind, name, None) for name in sorted(names) if not name.startswith("_")}
    # scikit-learn makes these from the signatures of fit and transform.
    found = {name: member for name, member in found.items() if not name.endswith("_request")}
    return {
        name: parameters(member) if inspect.isroutine(member) and callable(member) else {}
        for name, member in found.items()
    }


def exported(value):
    if inspect.isclass(value):
        return {"members": members(value)} | ({} if issubclass(value, enum.Enum) else parameters(value))
    return parameters(value) if callable(value) else {}


def printed_keys(*arguments):
    with contextlib.redirect_stdout(out := io.StringIO()):
        app([*arguments, "--json"], standalone_mode=False)
    document = json.loads(out.getvalue())
    first = document[0] if isinstance(document, list) else document
    return [*first, *(f"parts.{key}" for key in first.get("parts", [{}])[0])]


def outputs(folder):
    (corpus := folder / "corpus.txt").write_text("the violin sang\nwe left the harbour\n")
    verify.sweep(0.1, 4, family="single", jobs=1, out=folder, progress=False)
    result = verify.check("redundancy", topicsim.with_redundancy(0.1, "single"), n_landmarks=4, rate=False)
    return {
        "run --json": printed_keys("run", "information-printed"),
        "tighten --json": printed_keys("tighten", "information", "--starts", "1", "--out", str(folder)),
        "inspect --json": printed_keys("inspect", str(corpus)),
        "results.csv": {"in_order": (folder / "results.csv").read_text("utf-8").splitlines()[0].split(",")},
        "details of redundancy": [*result.details, *result.details["by_landmarks"][0]],
    }


def describe(folder):
    packages = {name: import_module(name) for name in PACKAGES}
    commands = typer.main.get_command(app).commands
    return {
        "names": {f"{name}.{n}": exported(getattr(p, n)) for name, p in packages.items() for n in p.__all__},
        "claims": {
            name: {
                "settings": claim.settings,
                "twins": list(claim.twins),
                "bounds": {"in_order": [b.name for b in claim.bounds]},
            }
            for name, claim in verify.CLAIMS.items()
        },
        "commands": {
            name: {
                "flags": [flag for p in command.params for flag in (*p.opts, *p.secondary_opts) if flag[0] == "-"],
                "in_order": [p.name for p in command.params if p.opts[0][0] != "-"],
                "required": [p.name for p in command.params if p.required],
            }
            for name, command in commands.items()
        },
        "figures": list(FIGURES),
        "outputs": outputs(folder),
    }


def words_in_the_manual():
    """Only the members that the manual or an example shows are promised."""
    root = Path(verify.__file__).parents[1]
    pages = [root / "README.md", root / "figures/README.md", *root.glob("docs/*.md")]
    code = [
        text for page in pages for text in re.findall(r"```.*?```|`[^`]*`", page.read_text("utf-8"), flags=re.DOTALL)
    ]
    return set(re.findall(r"\w+", " ".join([*code, *(path.read_text("utf-8") for path in root.glob("examples/*.py"))])))


def breaks(released, now, place=""):
    """What a program written against `released` would miss. Additions are no break."""
    if place.endswith("required"):
        yield from (f"{place}: {name} is new" for name in now if name not in released)
    elif place.endswith("in_order"):
        if now[: len(released)] != released:
            yield f"{place}: {released} became {now}"
    else:
        for name in released:
            if name not in now:
                yield f"{place}: {name} is gone"
            elif isinstance(released, dict):
                yield from breaks(released[name], now[name], f"{place}/{name}")


if __name__ == "__main__":
    import tempfile

    with tempfile.TemporaryDirectory() as scratch:
        parts = describe(Path(scratch))
    shown = words_in_the_manual()
    for described in parts["names"].values():
        for member in described.get("members", {}).keys() - shown:
            del described["members"][member]
    lines = (
        f'"{part}": '
        + (
            "{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items()) + "\n}"
            if isinstance(rows, dict)
            else json.dumps(rows)
        )
        for part, rows in parts.items()
    )
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
