#!/usr/bin/python3
"""Usage: heap_cost.py BUILD_DIR [pairs] [mariadb] [ROUNDS]

Prints what heap profiling costs, beside jemalloc's own prof:true: for one malloc and free, and in
CPU time for each transaction of MariaDB under sysbench. Both sample once in 512 KiB.
Needs root and the packages of `bootstrap check`.
"""
import os
import statistics
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

if len(sys.argv) < 2:
    sys.exit(__doc__)
os.environ["STACKD_BUILD_DIR"] = sys.argv[1]
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab, build, servers  # noqa: E402

LIBRARY = str(build.BUILD_DIR / "libstackd-heap.so")
JEMALLOC = "libjemalloc.so.2"
ALLOCATORS = {"glibc": "", "jemalloc": JEMALLOC, "tcmalloc": "libtcmalloc_minimal.so.4"}
PROF = {"LD_PRELOAD": JEMALLOC, "MALLOC_CONF": "prof:true"}
TRANSACTIONS = 300


def report(line: str) -> None:
    print(line, file=sys.__stdout__, flush=True)


def time_pairs_once(lab: Lab, program: Path, env: dict[str, str], profiled: bool) -> float:
    process = lab.workload(program, env=env)
    daemon = lab.daemon({"t": {"pid": process.pid, "profiles": "heap"}}) if profiled else None
    process.send()
    process.wait()
    if daemon:
        daemon.stop()
        assert daemon.profile("t", "alloc").total > 0
    return float(process.log.split()[-2])


def time_pairs(lab: Lab, program: Path, env: dict[str, str], profiled: bool = False) -> float:
    return min(time_pairs_once(lab, program, env, profiled) for _ in range(3))


def pairs() -> None:
    with Lab() as lab:
        program = lab.compile("../bench/malloc_pairs.c", "pairs")
        report("ns for each malloc and free, of 72 bytes on average")
        report(f"{'':9} {'alone':>7} {'unsampled':>10} {'profiled':>9} {'prof:true':>10}")
        for name, library in ALLOCATORS.items():
            preloaded = {"LD_PRELOAD": f"{LIBRARY} {library}"}
            alone = time_pairs(lab, program, {"LD_PRELOAD": library})
            unsampled = time_pairs(lab, program, preloaded) - alone
            profiled = time_pairs(lab, program, preloaded, profiled=True) - alone
            peer = f"{time_pairs(lab, program, PROF) - alone:+.1f}" if library == JEMALLOC else ""
            report(f"{name:9} {alone:7.1f} {unsampled:+10.1f} {profiled:+9.1f} {peer:>10}")


class Database:
    def __init__(self, lab: Lab, env: dict[str, str]) -> None:
        self.lab = lab
        self.processes = [servers.mariadb(lab, env=env)]
        if LIBRARY in env.get("LD_PRELOAD", ""):
            target = {"pid": self.processes[0].pid, "profiles": "heap", "interval": "60s"}
            self.processes.append(lab.daemon({"t": target}))
        self.costs: list[float] = []

    def measure(self) -> None:
        """The daemon's CPU time counts as the server's."""
        before = sum(process.cpu_seconds() for process in self.processes)
        servers.mariadb_transactions(self.lab, TRANSACTIONS)
        self.costs.append(sum(process.cpu_seconds() for process in self.processes) - before)


def mariadb(rounds: int) -> None:
    """Short turns, so that the servers that are compared meet the same weather."""
    setups = {"glibc": {}, "glibc again": {}, "glibc with stackd": {"LD_PRELOAD": LIBRARY},
              "jemalloc": {"LD_PRELOAD": JEMALLOC}, "jemalloc with prof:true": PROF}
    with ExitStack() as stack:
        databases = {name: Database(stack.enter_context(Lab()), env)
                     for name, env in setups.items()}
        for turn in range(rounds):
            for database in list(databases.values())[::1 if turn % 2 else -1]:
                database.measure()
    report(f"MariaDB's CPU time for each transaction: medians of {rounds} rounds of {TRANSACTIONS}")
    for name, database in databases.items():
        base = databases[name.split()[0]]
        changes = [100 * (cost / usual - 1) for cost, usual in zip(database.costs, base.costs)]
        low, change, high = statistics.quantiles(changes, n=4)
        margin = 1.57 * (high - low) / rounds ** 0.5  # a median's 95% interval
        report(f"{name:24} {statistics.median(database.costs) / TRANSACTIONS * 1e6:6.0f} us"
               + (f"  {change:+.1f}% ± {margin:.1f}" if database is not base else ""))


def main() -> None:
    parts = [word for word in sys.argv[2:] if not word.isdigit()] or ["pairs", "mariadb"]
    with open(os.devnull, "w") as logs, redirect_stdout(logs):
        if "pairs" in parts:
            pairs()
        if "mariadb" in parts:
            mariadb(int(sys.argv[-1]) if sys.argv[-1].isdigit() else 100)


main()
