"""The gate between an application's calls and a background listing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from memobs.integrations.gate import Gate


def test_calls_overlap_each_other_and_never_a_listing():
    gate, inside, seen, together = Gate(), [], [], threading.Barrier(3, timeout=30)

    def call(_):
        for _ in range(30):
            with gate.passing(), gate.passing():
                inside.append("call")
                together.wait()
                inside.remove("call")
            together.wait()

    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(call, number) for number in range(3)]
        while not (seen and all(each.done() for each in calls)):
            with gate.alone():
                time.sleep(0.001)
                seen.append(list(inside))
    assert [each.exception() for each in calls] == [None] * 3
    assert not any(seen)
