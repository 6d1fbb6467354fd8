"""What ``memobs scan`` costs: ``python -m benchmarks.scan_speed [ENTRIES ...]``. It needs the local models.

The entries are LoCoMo's observations, which are long and much alike. Each conversation is an owner of
about 250 entries. To reach the size, the conversations come again under other names.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import count, islice
from pathlib import Path

import numpy as np

from memobs.scan import comparing, models
from tests.support.scanning import locomo_observations

NAMES = ("Caroline", "Melanie", "Jon", "Gina", "John", "Maria", "Joanna", "Nate", "Tim", "Audrey", "Andrew")


def entries():
    observations = locomo_observations()
    for copy in count():
        for hit in observations:
            text = hit.text
            for name in NAMES if copy else ():
                text = text.replace(f"{name} ", f"{name} {chr(ord('A') + copy % 26)}. ")
            yield {
                "id": f"{hit.id}-{copy}",
                "memory": text,
                "user_id": f"{hit.owner}-{copy}",
                "created_at": hit.created_at,
            }


def scan(path: Path) -> tuple[float, int]:
    """Seconds and peak megabytes of the whole command."""
    started = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "memobs",
        "scan",
        path,
        "--judge",
        "local",
        "--db",
        path.with_suffix(".db"),
    ]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0
    return time.perf_counter() - started, usage.ru_maxrss // 1024


def one_large_owner() -> None:
    """Choosing the pairs is the one step that could cost the square."""
    real = models.embedder(models.EMBEDDING).embed([hit.text for hit in locomo_observations()])
    random, took = np.random.default_rng(0), {}
    for size in (25_000, 100_000):
        mixed = (
            real[random.integers(len(real), size=size)] + 0.7 * real[random.integers(len(real), size=size)]
        )
        mixed /= np.linalg.norm(mixed, axis=1, keepdims=True)
        started = time.perf_counter()
        found = {(a, b) for a, b, _ in comparing.nearest_by_vectors(mixed, range(size))}
        took[size] = time.perf_counter() - started
        exact = {(a, b) for a, b, _ in comparing.nearest_by_vectors(mixed, range(500))}
        print(
            f"one owner, {size:,} vectors: {took[size]:.0f} s, {len(exact & found) / len(exact):.0%} of "
            "the true nearest"
        )
    print(
        f"four times the entries take {took[100_000] / took[25_000]:.1f} times as long; the square would "
        "be 16"
    )


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            path = Path(folder, f"{size}.jsonl")
            path.write_text("".join(json.dumps(entry) + "\n" for entry in islice(entries(), size)))
            (first, megabytes), (second, _) = scan(path), scan(path)
            print(
                f"{size:,} entries: {first:.0f} s, {megabytes:,} MB; again {second:.1f} s "
                f"(1/{first / second:.0f})"
            )
    one_large_owner()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000, 10_000])
