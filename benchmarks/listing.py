"""What a listing costs the first time, and when it is repeated: ``python -m benchmarks.listing``.

The time is the process's CPU from the call of `record_inventory` until the listing is stored, on SQLite.
"""

from __future__ import annotations

import argparse
import random
import tempfile
import time

import memobs


def cost(entries: list[dict[str, str]]) -> float:
    began = time.process_time()
    memobs.record_inventory(entries)
    if not memobs.flush(600):
        raise SystemExit("the listing was not stored")
    return time.process_time() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time a first, an unchanged and a slightly changed listing.")
    parser.add_argument("--entries", type=int, default=100_000)
    chance, words = random.Random(0), __doc__.split()
    listing = [
        {
            "id": chance.randbytes(16).hex(),
            "text": " ".join(chance.choices(words, k=20)),
            "owner": f"u{n % 2_000}",
        }
        for n in range(parser.parse_args().entries)
    ]
    changed = [entry | {"text": "reworded"} if n % 100 == 0 else entry for n, entry in enumerate(listing)]
    with tempfile.TemporaryDirectory() as scratch:
        memobs.configure(f"{scratch}/memobs.db")
        cost([])
        times = {"First": cost(listing), "Unchanged": cost(listing), "1% changed": cost(changed)}
        memobs.shutdown()
    print("| Listing | CPU | Ratio |\n|---|--:|--:|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.2f} s | {seconds / times['First']:.2f} |")
