"""The plotting stage: from result files to their figures and pages, on every core when that pays."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from trueband.harness.leaderboard import leaderboard
from trueband.harness.pool import Pool
from trueband.harness.results import read_result
from trueband.harness.workspace import JOINT_RESULT
from trueband.report.page.writer import write_contents, write_index, write_report
from trueband.report.paper.sheet import paper_style, save
from trueband.report.paper.tables import save_table
from trueband.report.parts import Exhibit, Record, Section, Table
from trueband.report.paths import distinct_paths, remove_stale_files, slug
from trueband.support.errors import InputError, unknown
from trueband.support.jobs import Job

_REPORTS = {
    "online": "trueband.tasks.online.report",
    "stack": "trueband.tasks.stack.report",
    "binned": "trueband.tasks.binned.report",
}
# A rough cost of drawing a result, known before it is read.
_SECONDS_A_FILE, _SECONDS_A_BYTE = 1.0, 2.5e-7
# A result that takes longer is split into shares. Each share reads the whole file, so there are only a few.
_SECONDS_A_SHARE, _MOST_SHARES = 4.0, 8


class Plotted(NamedTuple):
    """What became of one result file."""

    source: Path
    folder: Path
    error: str | None


def plot_results(
    sources: Sequence[Path], home: Path, format: str = "pdf", workers: int | None = None
) -> Iterator[Plotted]:
    """Draw each result into a folder under `home`/plots, then index them. A failure stops only its own."""
    folders = {_folder(source, home): source for source in sources}
    jobs = {job: folder for folder, source in folders.items() for job in _jobs(source, folder, format)}
    waiting = Counter(jobs.values())
    errors: dict[Path, str | None] = dict.fromkeys(folders)
    written: dict[Path, set[Path]] = {folder: set() for folder in folders}
    for job, outcome in Pool(workers).run(list(jobs)):
        folder = jobs[job]
        errors[folder] = errors[folder] or outcome.error
        written[folder].update(outcome.value or ())
        waiting[folder] -= 1
        if not waiting[folder]:
            if not errors[folder]:
                remove_stale_files(folders[folder], folder.absolute(), written[folder])
            yield Plotted(folders[folder], folder, errors[folder])
    if not all(errors.values()):
        write_index(home)


def _folder(source: Path, home: Path) -> Path:
    """The folder for a result's plots.

    A result in `home` uses its own name, which is unique there. Any other gets a hash of its path added.
    """
    if source.parent.resolve() == home.resolve() and source.suffix == ".pkl" and source.stem.strip("."):
        return home / "plots" / source.stem
    if source.resolve() == JOINT_RESULT.resolve():
        return home / "plots" / "joint leaderboard"
    mark = hashlib.sha256(bytes(source.resolve())).hexdigest()[:8]
    return home / "plots" / f"{slug(source.stem)}-{mark}"


def _jobs(source: Path, folder: Path, format: str) -> list[Job]:
    seconds = _SECONDS_A_FILE + _SECONDS_A_BYTE * (source.stat().st_size if source.is_file() else 0)
    shares = min(math.ceil(seconds / _SECONDS_A_SHARE), _MOST_SHARES)
    # Paths are absolute, since a reused worker may have started in another folder.
    call = partial(_plot_share, source.absolute(), folder.absolute(), format, shares)
    return [Job(partial(call, share), None, str(folder), seconds / shares) for share in range(shares)]


def _plot_share(source: Path, folder: Path, format: str, shares: int, share: int) -> list[Path]:
    """Write one share of a result's figures and tables, and list them. The first writes the page too."""
    result = read_result(source)
    try:
        report = _report_of(result)
        # Files without this column were ranked by a rule that left out every entry that lost coverage.
        if result.get("leaderboard") and "lost_share" not in result["leaderboard"][0]:
            result["leaderboard"] = leaderboard(result["summary"])
        exhibits = list(report.exhibits(result))
        paths = distinct_paths(exhibit.name for exhibit in exhibits)
        if share == 0:
            write_report(folder, result, report.headline(result), list(report.sections(result)), indexed=True)
            write_contents(folder, exhibits, paths)
        mine = list(zip(exhibits, paths, strict=True))[share::shares]
        with paper_style():
            return [file for exhibit, path in mine for file in _save(exhibit, folder / path, format)]
    except (InputError, OSError) as error:
        raise InputError(f"{source}: {error}") from None
    except KeyError as error:
        raise InputError(f"{source} is damaged: it lacks {error}. Run its config again.") from None


def _save(exhibit: Exhibit, stem: Path, format: str) -> list[Path]:
    made = exhibit.make()
    if isinstance(made, Table):
        return save_table(made, stem)
    path = Path(f"{stem}.{format}")
    save(made, path)
    return [path]


class TaskReport(Protocol):
    """What a task's report module holds."""

    def exhibits(self, result: Record) -> Iterable[Exhibit]:
        """The figures and tables for a paper, in the same order on every call."""

    def headline(self, result: Record) -> str:
        """The answer, in a sentence or two."""

    def sections(self, result: Record) -> Iterable[Section]:
        """The page, from the top. Charts that follow one another stand side by side where there is room."""


def _report_of(result: Record) -> TaskReport:
    if result["task"] not in _REPORTS:
        raise unknown("task", result["task"], _REPORTS)
    return cast(TaskReport, import_module(_REPORTS[result["task"]]))
