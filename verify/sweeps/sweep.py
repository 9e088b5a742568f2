"""Running a sweep: find the cells that its folder lacks, compute and store them, and publish the table."""

import hashlib
import json
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from topicsim import Problem, Table, TopicModel
from topicsim.display import waiting
from topicsim.population.base import Population
from topicsim.problems.dial import DialledProblem, DialSetting
from verify import provenance
from verify.claims import in_catalogue
from verify.core.claim import Claim
from verify.diagnostics.baselines import as_stored, from_stored
from verify.output import files
from verify.output.files import Row, Store
from verify.output.terminal import progress_steps
from verify.provenance import code_of
from verify.runner import Batch, Failure, Runner, SharedInput, on_one_thread
from verify.sweeps.cells import Cell, ProblemSetting, Training, is_storable, load_critic, measure, train
from verify.sweeps.grid import DEFAULTS, KEYS, Grid
from verify.sweeps.table import COLUMNS, TABLE_VERSION, pool, read_in_parts, read_table, setting_name, write_rows

TABLE_FILE = "results.csv"
_PLOT_FILES = ("sweep.png", "sweep.pdf")
_STORE_VERSION = 1
_Source = Problem | Table | TopicModel | str | Path


def sweep(
    eps: float | Iterable[float] | None = None,
    n_landmarks: int | Iterable[int] | None = None,
    *,
    claim: str | Claim | Iterable[str | Claim] = DEFAULTS["claim"],
    problems: Mapping[str, _Source] | Iterable[_Source] | _Source | None = None,
    model: _Source | Iterable[_Source] | None = None,
    task: str | Iterable[str] | None = None,
    family: str | Iterable[str] = DEFAULTS["family"],
    n_topics: int | Iterable[int] = DEFAULTS["n_topics"],
    vocab_size: int | Iterable[int] = DEFAULTS["vocab_size"],
    lengths: Sequence[int] | Iterable[Sequence[int]] | None = None,
    alpha: float | Iterable[float] = DEFAULTS["alpha"],
    dial: str | Iterable[str] = DEFAULTS["dial"],
    label: str | Iterable[str] | None = None,
    landmark_length: int | Iterable[int] | None = None,
    features: str | Iterable[str] = DEFAULTS["features"],
    critic: Any = DEFAULTS["critic"],
    critic_grid: Mapping[str, Any] | None = None,
    loss: str | Iterable[str] | None = None,
    n_train: int | Iterable[int] = DEFAULTS["n_train"],
    seeds: int | Iterable[int] = DEFAULTS["seeds"],
    n_draws: int = DEFAULTS["n_draws"],
    jobs: int = -1,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Check claims at every point of a grid of problems, critics, numbers of landmarks and seeds.

    One check is a cell. Each argument from `eps` to `n_train` is an axis, and takes one value or a list. A cell
    reports what `check` does with the seed in its column `cell_seed`, whichever other cells there are.

    Parameters
    ----------
    eps : float or list of float, optional
        The redundancy ε. `topicsim.with_redundancy` makes a problem for each value. With `problems`, `model` or
        `task`, their topics are dialled to each ε; without `eps`, those are taken as they are.
    n_landmarks : int or list of int
        The number of landmarks M. It is required unless no claim uses landmarks.
    claim : str, Claim or list of them
        Names in `CLAIMS`, or claims made by `inequality`.
    problems : dict or list, optional
        Your own problems, by name if they come in a dict: Problems, Tables, topic models, model files or tasks.
    model : TopicModel, Problem, path or list of them, optional
        Your own model. A bare topic model has no label, and needs `eps`.
    task : str or list of str, optional
        Names in `topicsim.TASKS`.
    family, n_topics, vocab_size, alpha
        The dial's own topics, as in `topicsim.with_redundancy`: "single" or "lda", K, V, and LDA's α.
    lengths, dial, label
        As in `topicsim.with_redundancy`. The defaults are (4, 4), "alpha" and "linear", except that a problem of
        your own keeps its lengths and its label.
    landmark_length : int or list of int, optional
        The words in a landmark. By default the claim chooses: as many as a view z has, or the label's degree for
        `short-landmarks`. With a claim that has no such setting, the risk is measured and not judged.
    features : {"odds", "log"} or list of them
        No theorem covers the log odds. Their cells have a `best_linear_risk`, no bound, and the verdict
        "not-applicable".
    critic : str, estimator, or list or dict of them
        "exact" is g*. Any other is trained once for each problem, setting and seed. It is an architecture of
        `OddsEstimator`, or an estimator with `fit(x, z)` and `log_odds(x, z)`, which is cloned. A dict names them.
    critic_grid : dict, optional
        Lists of values for parameters of the trained critics, such as {"rank": [8, 32]}.
    loss : str or list of str, optional
        Short for the entry "loss" of `critic_grid`.
    n_train : int or list of int
        The number of documents that a critic is trained on.
    seeds : int or list of int
        A number of seeds, which then start at 0, or the seeds themselves.
    n_draws : int
        The draws of landmarks in a cell's first attempt. It takes more if it needs them.
    jobs : int
        The number of local worker processes, or -1 for every core. With 1, cells run in this process.
    scheduler : str, optional
        The address of a Dask cluster to use instead.
    out : path, optional
        A folder in which each cell is stored as it finishes, so that it is never computed again. results.csv and
        its plot are written there at the end. An estimator of your own is not stored, so later cells train it again.
    progress : bool
        Whether to show progress on standard error.

    Returns
    -------
    pandas.DataFrame
        A row for each cell: its axes, its `verdict`, the two sides of its deciding part, and the quantities of its
        problem and its critic. A cell that raised has no verdict, and its `error` says why. docs/formats.md lists
        the columns.

    Notes
    -----
    To repeat a cell with `check`, give it the row's `cell_seed`, `false_alarm`, `n_landmarks`, `landmark_length` and
    `n_draws`, and `rate=False` for `redundancy`: a cell checks its own M, and the report fits the rate. A critic's
    training documents come from a random stream of their own.

    A stored cell is reused only under the same code. That is the source of the three packages apart from plots and
    reports, and the versions in the column `versions`. For your own claim or estimator it is also the functions,
    classes, modules and values that it refers to. Files that it reads do not count, and a module that it imports inside
    a function counts as it is on disk: restart Python after editing one.

    A sweep never starts numba's thread pool, so your program can fork afterwards. If your own code has parallel numba
    kernels, set NUMBA_NUM_THREADS=1 with `jobs=1` and on Dask workers. Otherwise the cell that starts the pool uses all
    its threads, which can change its last digits.

    The command holds few cells in memory, apart from those that wait for a trained critic. This function also returns
    the table, so its memory grows with the grid.

    Examples
    --------
    >>> table = sweep([0.01, 0.45], 16, family="single", n_draws=64, jobs=1, progress=False)
    >>> table[["eps", "n_landmarks", "verdict"]]
        eps  n_landmarks  verdict
    0  0.01           16    holds
    1  0.45           16  vacuous
    """
    grid = Grid({name: value for name, value in locals().items() if name in KEYS and value is not None})
    runner = Runner(jobs, scheduler)
    with tempfile.TemporaryDirectory() as scratch:
        work = Sweep(grid, Path(scratch) if out is None else files.prepare_results_folder(out), progress)
        work.compute(runner)
        if out is not None:
            work.publish()
        # Not the published table, which another sweep into the folder may have replaced by now.
        write_rows(work.rows(), table := Path(scratch, "table.csv"))
        return read_table(table)


@dataclass(frozen=True)
class SweepRecord(files.Record):
    """sweep.json. `own_claims` and `known_false` name claims, so that a report need not import the user's."""

    FILE = "sweep.json"
    NEWEST_VERSION = TABLE_VERSION
    OLDEST_VERSION = 2

    table_sha256: str
    own_claims: list[str]
    known_false: list[str]


class CellStore:
    """A sweep's store/: finished cells, trained critics and the dial's settings, under the digest of their code."""

    def __init__(self, folder: Path, claims: Mapping[str, Claim]) -> None:
        self._store, self._our_code = Store(folder / "store"), code_of()
        self._codes = {name: code_of() if in_catalogue(claim) else code_of(claim) for name, claim in claims.items()}
        marker = self._store.get("format.json", lambda path: json.loads(path.read_bytes()))
        if isinstance(marker, dict):
            with files.errors_name_file(self._store.folder):
                files.check_format_version(marker.get("format_version", _STORE_VERSION), _STORE_VERSION)

    def prepare(self) -> None:
        for code in set(self._codes.values()):
            Store(self._store.folder / code).prepare()
        self._store.put_row("format.json", {"format_version": _STORE_VERSION})

    def has(self, cell: Cell) -> bool:
        """A cell that failed does not count, so it is tried again."""
        return self._store.get_row(f"{self.name(cell)}.json", COLUMNS) is not None

    def row(self, cell: Cell) -> Row:
        name = self.name(cell)
        if row := self._store.get_row(f"{name}.json", COLUMNS) or self._store.get_row(f"{name}.failed", COLUMNS):
            return row
        raise OSError(f"{self._store.folder / name}.json vanished during the sweep: repeat the command")

    def put(self, cell: Cell, measured: Row) -> Row:
        made_by = {"code": self._codes[cell.claim], "versions": provenance.versions(), "format_version": TABLE_VERSION}
        row = dict.fromkeys(COLUMNS) | cell.columns() | measured | made_by
        self._store.put_row(self.name(cell) + (".json" if row["verdict"] else ".failed"), row)
        return row

    def critic(self, training: Training) -> bytes | None:
        """None if the file is missing, or is anything but a whole critic of ours."""

        def read(path: Path) -> bytes:
            on_one_thread(load_critic, saved := path.read_bytes())
            return saved

        return self._store.get(self._critic_name(training), read)

    def put_critic(self, training: Training, saved: bytes) -> None:
        self._store.put(self._critic_name(training), saved)

    def dial_setting(self, setting: ProblemSetting) -> DialSetting | None:
        if (row := self._store.get_row(self._dial_name(setting), DialSetting._fields)) is None:
            return None
        measured = {name: from_stored(*each) for name, each in row["measured"].items()}
        return DialSetting(row["separation"], row["alpha"], row["added_words"], measured)

    def put_dial_setting(self, setting: ProblemSetting, found: DialSetting) -> None:
        measured = {name: as_stored(estimate) for name, estimate in found.measured.items()}
        self._store.put_row(self._dial_name(setting), found._asdict() | {"measured": measured})

    def name(self, cell: Cell) -> str:
        digest = _digest(cell.key())
        return f"{self._codes[cell.claim]}/{digest[:2]}/{digest}"

    def _critic_name(self, training: Training) -> str:
        return f"{self._our_code}/critics/{_digest(training.key())}.npz"

    def _dial_name(self, setting: ProblemSetting) -> str:
        return f"{self._our_code}/dial/{_digest(setting.key())}.json"


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]


class Sweep:
    """A grid and the folder of its results.

    Making one writes nothing. It finds the cells that are missing and builds their problems, so that an ε which
    cannot be reached is refused before any cell runs.
    """

    def __init__(self, grid: Grid, folder: Path, progress: bool) -> None:
        self.grid, self.folder, self.store, self._progress = grid, folder, CellStore(folder, grid.claims), progress
        is_new = not (folder / "store").exists()
        self._is_missing = bytes(is_new or not self.store.has(cell) for cell in grid)  # there may be a million
        self.n_missing = sum(self._is_missing)
        self.problems: dict[ProblemSetting, Population] = {}
        axes = [axis for axis in grid.label_axes() if axis.removeprefix("asked_") in ProblemSetting._fields]
        with waiting("", progress) as retitle:
            for setting, cells in groupby(self.missing(), attrgetter("setting")):
                name = setting_name(next(cells).columns(), axes)
                retitle(f"dialling {name}")
                found = self.store.dial_setting(setting)
                try:
                    self.problems[setting] = on_one_thread(grid.build, setting, found)
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from error

    def missing(self) -> Iterator[Cell]:
        return (cell for cell, is_missing in zip(self.grid, self._is_missing, strict=True) if is_missing)

    def compute(self, runner: Runner) -> None:
        """Compute the missing cells. Each critic and each cell is stored as soon as it arrives."""
        if not self.n_missing:
            return
        self.store.prepare()
        for setting, problem in self.problems.items():
            if setting.eps is not None and isinstance(problem, DialledProblem):
                self.store.put_dial_setting(setting, problem.setting)
        with progress_steps(self.n_missing, self._progress) as step:
            queue = _TaskQueue(self, runner.uses_workers, step)
            runner.run(queue, self.n_missing, queue.record)

    def rows(self) -> Iterator[Row]:
        return (self.store.row(cell) | self.grid.critics.parameters(cell.learner) for cell in self.grid)

    def publish(self) -> None:
        """Write results.csv, its plot and sweep.json."""
        companions = (*_PLOT_FILES, *files.REPORT_FILES, "results.xlsx", SweepRecord.FILE)
        write = partial(write_rows, self.rows())
        files.publish(self.folder / TABLE_FILE, write, companions, self._write_record_and_plot, self._recorded_checksum)

    def _write_record_and_plot(self) -> None:
        claims = self.grid.claims
        record = SweepRecord.of(
            ["sweep", *self.grid.flags(), "--out", str(self.folder)],
            table_sha256=files.checksum(self.folder / TABLE_FILE),
            own_claims=[name for name, claim in claims.items() if not in_catalogue(claim)],
            known_false=[name for name, claim in claims.items() if claim.repaired_by],
        )
        files.write_bytes(self.folder / record.FILE, record.as_bytes())
        if not all((self.folder / name).exists() for name in _PLOT_FILES):
            _save_plot(self.folder)

    def _recorded_checksum(self) -> str | None:
        try:
            return SweepRecord.read(self.folder / SweepRecord.FILE).table_sha256
        except FileNotFoundError:
            return None
        except ValueError:
            return "unknown"


def _save_plot(folder: Path) -> None:
    from verify.output.style import save  # matplotlib is slow to import
    from verify.sweeps.plot import draw_points

    if not (points := pool(read_in_parts(folder / TABLE_FILE))).empty:
        figure = draw_points(points)
        if layout := figure.get_layout_engine():
            layout.execute(figure)  # once, and not again for each format
            figure.set_layout_engine(None)
        save(figure, folder / "sweep")


class _TaskQueue(Iterator[Batch]):
    """A sweep's tasks. It may run dry while critics are in training, and has more once one of them is recorded.

    A critic's cells go before any further training. So few critics are in memory at once, and an interruption wastes
    little training even of critics that cannot be stored.
    """

    def __init__(self, sweep: Sweep, for_workers: bool, step: Callable[[str], None]) -> None:
        grid, share = sweep.grid, partial(SharedInput.of, for_workers=for_workers)
        self._store, self._step, self._axes = sweep.store, step, grid.label_axes()
        self._claims = {
            name: share(name if in_catalogue(claim) else claim, f"the claim {name!r}")
            for name, claim in grid.claims.items()
        }
        self._problems = {key: share(each, f"the problem {key.problem!r}") for key, each in sweep.problems.items()}
        estimators = grid.critics.estimators
        self._estimators = {key: share(each, f"the critic {key.critic!r}") for key, each in estimators.items()}
        self._storable = {key for key, each in estimators.items() if is_storable(each)}
        self._uses_torch = "torch" in sys.modules

        self._cells_of: dict[Training, list[Cell]] = {}
        for cell in sweep.missing():
            if training := cell.training():
                self._cells_of.setdefault(training, []).append(cell)
        self._trainings = deque(self._cells_of)
        self._trained_cells: deque[tuple[Cell, SharedInput]] = deque()
        self._exact_cells = (cell for cell in sweep.missing() if cell.learner is None)

    def __next__(self) -> Batch:
        while self._trainings and not self._trained_cells:
            training = self._trainings.popleft()
            if training.learner not in self._storable or (saved := self._store.critic(training)) is None:
                inputs = self._problems[training.setting], self._estimators[training.learner]
                return [(training, partial(on_one_thread, train, training, *inputs, uses_torch=self._uses_torch))]
            self._release_cells(training, SharedInput(saved))
        cell, critic = self._trained_cells.popleft() if self._trained_cells else (next(self._exact_cells), None)
        arguments = cell, self._claims[cell.claim], self._problems[cell.setting], critic
        uses_torch = self._uses_torch and critic is not None
        return [(cell, partial(on_one_thread, measure, *arguments, uses_torch=uses_torch))]

    def record(self, task: Cell | Training, outcome: Any) -> None:
        if isinstance(task, Cell):
            row = self._store.put(task, {"error": str(outcome)} if isinstance(outcome, Failure) else outcome)
            self._step(setting_name(row, self._axes))
        elif isinstance(outcome, Failure):
            for cell in self._cells_of.pop(task):
                self.record(cell, Failure(f"training failed: {outcome}"))
        else:
            if task.learner in self._storable:
                self._store.put_critic(task, outcome.open())
            self._release_cells(task, outcome)

    def _release_cells(self, training: Training, critic: SharedInput) -> None:
        self._trained_cells.extend((cell, critic) for cell in self._cells_of.pop(training))
