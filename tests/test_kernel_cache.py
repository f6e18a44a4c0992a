"""Machine code on disk never outlives its source, and no accident to the cache stops a run."""

import os
import subprocess
import sys

import pytest

INNER = """
from stream_rules.base.jit import kernel
FEE = {fee}
@kernel
def rate(): return {rate}
"""
OUTER = """
from stream_rules.base.jit import kernel
from inner import FEE, rate
def charging(rate):
    @kernel
    def cost(units): return units * rate() + FEE
    return cost
cost = charging(rate)
"""
# Room for the cache's index, and not for machine code.
NEARLY_FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
KILLED_WHILE_SHARING = """
import os, sys
sys.addaudithook(lambda event, args: event == "os.rename" and ".zip" in args[0] and os._exit(9))
"""


class Program:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache" / "kernels"
        (folder / "outer.py").write_text(OUTER)
        self.edit(rate=3)

    def edit(self, rate, fee=0):
        (self.folder / "inner.py").write_text(INNER.format(rate=rate, fee=fee))

    def start(self, script):
        settings = {"NUMBA_CACHE_DIR": str(self.cache.parent), "NUMBA_DEBUG_CACHE": "1"}
        return subprocess.Popen(
            [sys.executable, "-Bu", "-c", f"from outer import cost\n{script}"],
            cwd=self.folder,
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, costs="cost(2)", before=""):
        """What it printed last, and whether it had to compile."""
        output = self.start(f"{before}\nprint({costs})").communicate()[0]
        return output.splitlines()[-1], "data loaded" not in output


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


def test_code_is_kept_until_a_kernel_or_a_constant_that_it_uses_changes(program):
    assert [program.run(), program.run()] == [("6", True), ("6", False)]
    program.edit(rate=40)
    assert program.run() == ("80", True)
    program.edit(rate=40, fee=1)
    assert program.run() == ("81", True)
    assert not list(program.cache.glob("process-*"))


def test_an_upgrade_under_a_running_process_leaves_no_old_code_for_the_next(program):
    with program.start("print('imported'); input(); cost(2)") as running:
        assert running.stdout.readline() == "imported\n"
        program.edit(rate=40)
        running.communicate("\n")
    assert program.run() == ("80", True)


def test_a_full_disk_a_kill_and_a_damaged_file_only_cost_a_compilation(program):
    assert program.run(before=NEARLY_FULL_DISK) == ("6", True)
    with program.start(KILLED_WHILE_SHARING + "cost(2)") as killed:
        assert killed.wait() == 9
    (abandoned,) = program.cache.glob("process-*")
    os.utime(abandoned, (0, 0))
    assert program.run() == ("6", True)
    assert not abandoned.exists()
    (archive,) = program.cache.glob("*.zip")
    archive.write_bytes(archive.read_bytes()[:-100])
    assert [program.run(), program.run()] == [("6", True), ("6", False)]


def test_processes_that_save_different_types_at_once_do_not_mix_them(program):
    """One stops once it has chosen a name for its code, while the other saves its own."""
    pause = """
import sys
def pause(event, args):
    if event == "os.rename" and args[1].endswith(".nbi"):
        print("paused")
        input()
sys.addaudithook(pause)
"""
    with program.start(pause + "cost(0.5)") as first:
        assert "paused\n" in first.stdout
        assert program.run() == ("6", True)
        first.communicate("\n")
    assert program.run("cost(2), cost(0.5)")[0] == "6 1.5"


@pytest.mark.parametrize(
    ("module", "compiles_here"), [("import outer; outer.cost(1)", False), ("1 / 0", True)]
)
def test_a_second_process_compiles_what_is_not_on_disk(program, monkeypatch, module, compiles_here):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    (program.folder / "second.py").write_text(module)
    asked = "cost.compile_elsewhere('second'), cost(2)"
    assert program.run(asked) == ("True 6", compiles_here)
    assert program.run(asked) == ("False 6", False)
