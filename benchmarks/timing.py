"""What the benchmarks share: timing side by side, and printing the result as Markdown."""

import gc
import importlib.metadata
import os
import platform
import time
from pathlib import Path


def best_times(contestants, seconds=1.0, least=3):
    """Each one's best time. They take turns, so that a noisy moment can't fall on one alone."""
    best = {name: once(run) for name, run in contestants.items()}
    spent, rounds = dict(best), 1
    # A first call pays for imports, so each runs twice at least. One that is far behind then stops.
    while rounds < 200:
        ahead = sorted(best.values())[:2][-1]
        due = [
            name
            for name in contestants
            if rounds < 2 or (best[name] < 2 * ahead and (rounds < least or spent[name] < seconds))
        ]
        if not due:
            break
        for name in due:
            taken = once(contestants[name])
            best[name], spent[name] = min(best[name], taken), spent[name] + taken
        rounds += 1
    return best


def once(run):
    gc.collect(0)
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:.3g} {unit}" if seconds / size < 1000 else f"{seconds:.0f} s"
    raise AssertionError


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def machine(*packages):
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    processor = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    print(f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}")
