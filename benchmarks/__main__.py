"""Run every topic, or the named ones, each in a process of its own: `python benchmarks [TOPIC ...]`."""

import os
import platform
import sys
import time
from pathlib import Path

from timing import peak_gigabytes

FOLDER = Path(__file__).parent
NEEDS_ARGUMENTS = {"pretrained"}
TOPICS = sorted({path.stem for path in FOLDER.glob("[!_]*.py")} - {"inputs", "timing"} - NEEDS_ARGUMENTS)


def run(topic: str) -> bool:
    """Print a topic's table and what it took. False if it failed."""
    print(f"\n## {topic}\n", flush=True)
    command, start = [sys.executable, str(FOLDER / f"{topic}.py")], time.perf_counter()
    _, status, usage = os.wait4(
        os.posix_spawn(sys.executable, command, {"OMP_NUM_THREADS": "1"} | os.environ), 0
    )
    print(
        f"\n{'Failed' if status else 'Done'} in {time.perf_counter() - start:.0f} s. "
        f"Largest process: {peak_gigabytes(usage):.2f} GB. Load average: {os.getloadavg()[0]:.1f}."
    )
    return not status


def main(topics: list[str]) -> None:
    if unknown := [topic for topic in topics if topic not in TOPICS]:
        sys.exit(f"There is no topic {unknown[0]!r}. Choose from: {', '.join(TOPICS)}.")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.platform()}")
    if failed := [topic for topic in topics or TOPICS if not run(topic)]:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
