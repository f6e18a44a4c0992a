import threading
from concurrent.futures import ThreadPoolExecutor

from stream_rules.base.cached import cached_property


class Slow:
    def __init__(self, wait):
        self.wait, self.calls = wait, 0

    @cached_property
    def value(self):
        self.calls += 1
        return self.wait()


def test_it_is_worked_out_once():
    slow = Slow(list)
    assert slow.value is slow.value
    assert slow.calls == 1


def test_one_instance_does_not_wait_for_another():
    both = threading.Barrier(2, timeout=10)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda _: Slow(both.wait).value, range(2))) == [0, 1]
