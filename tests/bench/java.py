#!/usr/bin/python3
"""Usage: java.py JAVA_HOME...

Holds each JDK to what stackd promises for Java: right shares under each compiler and collector,
whole stacks while javac runs, and all the system tests. Needs root, and a few minutes for each.
"""
import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

SYSTEM_TESTS = Path(__file__).resolve().parents[1] / "system"
sys.path.insert(0, str(SYSTEM_TESTS))

from harness import Lab  # noqa: E402
from harness.java import SPLIT, Jdk  # noqa: E402

COMPILERS = [[], ["-Xint"], ["-XX:TieredStopAtLevel=1"]]
PARALLEL = "-XX:+UseParallelGC"
COLLECTORS = ["-XX:+UseG1GC", PARALLEL, "-XX:+UseZGC"]


def report(good, text):
    print("  ok  " if good else "  BAD ", text, file=sys.__stdout__, flush=True)
    return good


def check_split(jdk, flags):
    with Lab() as lab:
        shares = jdk.split(lab, *flags)
    errors = [shares[part] - SPLIT[part] for part in SPLIT]
    text = " / ".join(f"{share:5.1%}" for share in shares.values()) + "  " + " ".join(flags)
    if flags == [PARALLEL] and min(errors) < -0.03:  # see CAVEATS in stackd-java(7)
        return report(max(errors) <= 0.03, f"{text}  SHORT: an inlined loop has no safepoint")
    return report(max(map(abs, errors)) <= 0.03, text)


def check_javac(jdk):
    with Lab() as lab:
        cpu = jdk.compile_in_a_loop(lab, 2000, 20000)
    java = cpu.thread("main")
    whole = [part.whole().total / part.total for part in (cpu, java)]
    return report(min(whole) >= 0.99,
                  f"javac: {whole[0]:.2%} of {cpu.total} stacks are whole, {whole[1]:.2%} of the "
                  f"{java.total} in its main thread; {cpu.share('[unknown]_[j]'):.2%} lack a name")


def check_tests(home):
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "not statistical",
         SYSTEM_TESTS / "test_java.py"],
        env=os.environ | {"STACKD_JAVA_HOME": home}, capture_output=True, text=True)
    return report(tests.returncode == 0,
                  tests.stdout if tests.returncode else tests.stdout.splitlines()[-1])


def check(home):
    print(home, flush=True)
    with contextlib.redirect_stdout(io.StringIO()), Lab() as lab:  # it prints the daemons' logs
        jdk = Jdk(lab, home)
        return all([*(check_split(jdk, [collector, *compiler])
                      for collector in COLLECTORS for compiler in COMPILERS),
                    check_split(jdk, ["-XX:+UseG1GC", "-Dcounted=true"]),
                    check_split(jdk, ["-XX:+UseZGC", "-Dcounted=true"]),
                    check_split(jdk, [PARALLEL, "-Dunit=1000000"]),
                    check_javac(jdk), check_tests(home)])


if __name__ == "__main__":
    sys.exit(not all([check(home) for home in sys.argv[1:]]) if sys.argv[1:] else __doc__)
