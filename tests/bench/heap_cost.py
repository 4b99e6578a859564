#!/usr/bin/python3
"""Usage: heap_cost.py BUILD_DIR [pairs] [mariadb] [ROUNDS]

Prints what heap profiling costs, beside jemalloc's own prof:true: for one malloc and free, and in
CPU time for each transaction of MariaDB under sysbench. Both sample once in 512 KiB.
The programs that are compared run together on one CPU, so that a busy neighbour slows all alike.
Needs root and the packages of `bootstrap check`.
"""
import os
import random
import shutil
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

if len(sys.argv) < 2:
    sys.exit(__doc__)
os.environ["STACKD_BUILD_DIR"] = sys.argv[1]
from meters import interval, say, spread  # noqa: E402
from harness import Lab, build, servers  # noqa: E402

LIBRARY = str(build.BUILD_DIR / "libstackd-heap.so")
JEMALLOC = "libjemalloc.so.2"
ALLOCATORS = {"glibc": "", "jemalloc": JEMALLOC, "tcmalloc": "libtcmalloc_minimal.so.4"}
PROF = {"LD_PRELOAD": JEMALLOC, "MALLOC_CONF": "prof:true"}
SETUPS = {"glibc": {}, "glibc again": {}, "glibc with stackd": {"LD_PRELOAD": LIBRARY},
          "jemalloc": {"LD_PRELOAD": JEMALLOC}, "jemalloc with prof:true": PROF}
TRANSACTIONS = 1500


def time_pairs(lab: Lab, program: Path, allocator: str) -> dict[str, float]:
    """Probes go in a file, so a copy of the library has none."""
    setups = {"alone": {"LD_PRELOAD": allocator},
              "unsampled": {"LD_PRELOAD": f"{shutil.copy(LIBRARY, lab.dir)} {allocator}"},
              "profiled": {"LD_PRELOAD": f"{LIBRARY} {allocator}"}}
    setups |= {"prof:true": PROF} if allocator == JEMALLOC else {}
    processes = {name: lab.workload(program, env=env) for name, env in setups.items()}
    daemon = lab.daemon({"t": {"pid": processes["profiled"].pid, "profiles": "heap"}},
                        interval="1d", inlines="no")
    for process in processes.values():
        process.send()
    for process in processes.values():
        process.wait()
    daemon.stop()
    assert daemon.profile("t", "alloc").total > 0
    return {name: float(process.log.split()[-2]) for name, process in processes.items()}


def pairs(count: int) -> None:
    with Lab() as lab:
        program = lab.compile("../bench/malloc_pairs.c", "pairs")
        say("ns added to each malloc and free, of 72 bytes on average")
        for name, allocator in ALLOCATORS.items():
            rounds = [time_pairs(lab, program, allocator) for _ in range(count)]
            say(f"  {name}, alone {spread([times['alone'] for times in rounds])}: " + ", ".join(
                f"{setup} {interval([times[setup] - times['alone'] for times in rounds], 1)}"
                for setup in list(rounds[0])[1:]))


class Database:
    def __init__(self, lab: Lab, env: dict[str, str]) -> None:
        self.lab = lab
        self.processes = [servers.mariadb(lab, env=env)]
        self.daemon = None
        if LIBRARY in env.get("LD_PRELOAD", ""):
            self.daemon = lab.daemon({"t": {"pid": self.processes[0].pid, "profiles": "heap"}},
                                     interval="1d", inlines="no")
            self.processes.append(self.daemon)

    def end_window(self) -> None:
        if self.daemon:
            self.lab.stackctl("flush", daemon=self.daemon)

    def cpu_seconds(self) -> float:
        """The daemon's time counts as the server's. That of the probes is in the server's own."""
        return float(sum(process.cpu_seconds() for process in self.processes))


def run_together(databases: list[Database], transactions: int) -> list[float]:
    """Returns each one's CPU time."""
    before = [database.cpu_seconds() for database in databases]
    for client in [servers.mariadb_transactions(each.lab, transactions) for each in databases]:
        assert client.wait() == 0, client.log
    for database in databases:
        database.end_window()
    return [database.cpu_seconds() - start for database, start in zip(databases, before)]


def compare(name: str) -> float:
    """Percent more than the same allocator alone. Each server has a luck of its own in where its
    memory lies, so these are new ones."""
    names = random.sample([name, name.split()[0]], 2)
    with ExitStack() as stack:
        databases = [Database(stack.enter_context(Lab()), SETUPS[each]) for each in names]
        run_together(databases, TRANSACTIONS // 2)
        costs = dict(zip(names, run_together(databases, TRANSACTIONS)))
        for daemon in (database.daemon for database in databases if database.daemon):
            sampled = daemon.windows("t")[-1]["alloc"]
            assert sampled.whole().total == sampled.total > 0
    return 100 * (costs[name] / costs[name.split()[0]] - 1)


def mariadb(rounds: int) -> None:
    changes: dict[str, list[float]] = {name: [] for name in SETUPS if " " in name}
    for _ in range(rounds):
        for name, results in changes.items():
            results.append(compare(name))
    say(f"% more of MariaDB's CPU time, in {rounds} rounds of {TRANSACTIONS} transactions")
    for name, results in changes.items():
        say(f"  {name}: {interval(results, 2)}")


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    parts = [word for word in sys.argv[2:] if not word.isdigit()] or ["pairs", "mariadb"]
    rounds = int(sys.argv[-1]) if sys.argv[-1].isdigit() else 10
    with open(os.devnull, "w") as logs, redirect_stdout(logs):
        for part in parts:
            {"pairs": pairs, "mariadb": mariadb}[part](rounds)


main()
