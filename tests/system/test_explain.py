"""`stackctl explain`, on made-up windows whose story is known."""

import json
import random
import re
import shlex
from datetime import datetime

import pytest

from harness.ctl import failure, stackctl
from harness.web import Site, write_config
from harness.window import write_seconds_window

START = 1_780_000_020  # on a minute
MIB = 1 << 20


def explain(*arguments):
    return json.loads(stackctl("explain", "--json", *arguments).stdout)


def findings(*arguments):
    return explain(*arguments)["findings"]


def offset(text):
    return round(datetime.fromisoformat(text).timestamp() - START, 1)


def shown_by(finding):
    return stackctl(*shlex.split(finding["command"])[1:]).stdout


def record(folder, lines, length=180, interval=60, wakers=True):
    """Each line is a stack, its usual number of threads, and any (from, to, threads) that differ.
    One with a state is a wait, and may go on with its waker."""
    rng = random.Random(1)
    for first in range(0, length, interval):
        end = min(first + interval, length)
        kinds = {"cpu": {}, "offcpu": {}, "wakers": {}}

        def add(kind, stack, weights):
            old = kinds[kind].get(stack, [0] * len(weights))
            kinds[kind][stack] = [a + round(b) for a, b in zip(old, weights)]
        for stack, usual, *changes in lines:
            levels = [usual * rng.uniform(0.9, 1.1) + sum(
                (level - usual) * max(0, min(to, second + 1) - max(since, second))
                for since, to, level in changes) for second in range(first, end)]
            waiter, _, waker = stack.partition(";--;")
            if not waiter.endswith(("[sleep]", "[runqueue]", "[uninterruptible]", "[stopped]")):
                add("cpu", stack, [100 * max(level, 0) for level in levels])
                continue
            weights = [1e6 * max(level, 0) for level in levels]
            add("offcpu", waiter, weights)
            if any(since < end < to and level for since, to, level in changes):
                waker = "[still waiting]"
            if not waiter.endswith("[runqueue]"):
                add("wakers", f"{waiter};--;{waker or '[interrupt]'}", weights)
        if not wakers:
            del kinds["wakers"]
        write_seconds_window(folder, START + first, end - first, **kinds)
    return folder


WORKER = "shop;worker;start_thread;work"
IDLE = f"{WORKER};next;pthread_cond_wait;[sleep]"
LOCKED = f"{WORKER};handle;pthread_mutex_lock;[sleep]"
JANITOR = "shop;janitor;start_thread;tidy"
BY_JANITOR = "pthread_mutex_unlock;compact;tidy;start_thread;janitor;shop"
BY_WORKER = "pthread_mutex_unlock;handle;work;start_thread;worker;shop"


def pool_stalled(since, to, meanwhile="compact;fsync;[uninterruptible]"):
    """Eight workers behind the janitor, which wakes one of them. That wakes the next."""
    return [(f"{WORKER};handle;render", 0.5, (since, to, 0)),
            (IDLE, 7.5, (since, to, 0)),
            (f"{LOCKED};--;{BY_WORKER}", 0.01, (since, to, 7)),
            (f"{LOCKED};--;{BY_JANITOR}", 0, (since, to, 1)),
            (f"{JANITOR};nanosleep;[sleep]", 1, (since, to, 0)),
            (f"{JANITOR};{meanwhile}", 0, (since, to, 1))]


def times(finding):
    return offset(finding["start"]), offset(finding["end"])


def chain(finding):
    return [(link["thread"] or link["process"], link["activity"], (link["stack"] or [None])[-1])
            for link in finding["chain"]]


@pytest.mark.parametrize("since, to, length, interval", [
    (70.4, 73.4, 180, 60),
    (58.7, 61.2, 180, 60),
    (55, 60.1, 180, 60),  # the waker has only a tenth of a second
    (6.5, 20.5, 24, 1),  # most of a short recording
    (100.2, 400, 1500, 60),
])
def test_a_stall_has_its_second_its_victims_and_its_culprit(tmp_path, since, to, length, interval):
    [found] = findings(record(tmp_path, pool_stalled(since, to), length, interval))
    assert found["kind"] == "stall" and times(found) == pytest.approx((since, to), abs=0.11)
    assert chain(found) == [("worker", "waiting", "pthread_mutex_lock"),
                            ("janitor", "waiting", "fsync")]
    assert "8 worker threads of shop waited for a lock in" in found["summary"]
    assert {"handle", "compact"} <= set(found["frames"]) and found["processes"] == ["shop"]
    assert "handle [sleep] <- janitor in compact" in shown_by(found)


def test_the_first_waker_is_found_though_the_last_window_has_little_of_it(tmp_path):
    lines = pool_stalled(55, 60.001) + [(f"{LOCKED};--;{BY_WORKER}", 0, (60.001, 60.05, 7))]
    assert chain(findings(record(tmp_path, lines))[0])[1][0] == "janitor"


def test_the_text(tmp_path):
    record(tmp_path / "shop", pool_stalled(70, 73))
    assert stackctl("explain", "./shop", cwd=tmp_path).stdout == """\
1. Stall in shop at 2026-05-28 20:28:10 UTC
   For 3 s, 8 worker threads of shop waited for a lock in work > handle
   (pthread_mutex_lock). The wait was ended by thread janitor of shop, from
   compact. Meanwhile it waited for I/O in compact (fsync).
   $ stackctl top ./shop --type wakers --exact --since 2026-05-28T20:28:10Z \
--until 2026-05-28T20:28:13Z --focus handle
"""


def test_a_culprit_that_ran_is_no_finding_of_its_own(tmp_path):
    [found] = findings(record(tmp_path, pool_stalled(70, 75, "compact;sort_rows")))
    assert chain(found)[1:] == [("janitor", "running", "sort_rows")]


def test_a_culprit_that_ran_is_named_by_the_call_that_has_all_its_time(tmp_path):
    lines = pool_stalled(70, 75)[:-1] + [
        (f"{JANITOR};compact;plan;merge;{leaf}", 0, (70, 75, 0.5)) for leaf in ("a;b;c", "copy")]
    assert "ran tidy > merge > " in findings(record(tmp_path, lines))[0]["summary"]


def test_a_stall_that_has_not_ended_names_a_suspect(tmp_path):
    parked = (f"{WORKER};pthread_cond_timedwait;[sleep]", 0, (150, 999, 1))
    [found] = findings(record(tmp_path, [*pool_stalled(150, 999), parked]))
    assert found["ongoing"] and times(found) == (150, 180)
    assert "had not ended" in found["summary"] and chain(found)[1][0] == "janitor"
    assert found["chain"][1]["waking_stack"] is None


def test_a_hang_that_is_older_than_the_range_is_noted(tmp_path):
    record(tmp_path, [(LOCKED, 0, (70, 9999, 2))], 900)
    answer = explain(tmp_path, "--since", f"@{START + 840}")
    assert answer["findings"] == [] and "waited for a lock in handle. If" in answer["notes"][0]
    answer = explain(tmp_path)
    assert [times(found) for found in answer["findings"]] == [(70, 900)] and answer["notes"] == []


def test_a_lasting_rise_does_not_hide_a_later_stall(tmp_path):
    record(tmp_path, [(LOCKED, 0, (400, 9999, 1), (1300, 1303, 20))], 1500)
    assert [times(found) for found in findings(tmp_path)] == [(400, 1500), (1300, 1303)]


def test_without_wakers_it_says_so(tmp_path):
    [found] = findings(record(tmp_path, pool_stalled(70, 73), wakers=False))
    assert "do not record who ended" in found["summary"] and "handle" in shown_by(found)


def test_the_chain_crosses_targets(tmp_path):
    app = "app;app;main;serve"
    reply = "send;reply;handle;work;start_thread;worker;shop"
    record(tmp_path / "app", [(f"{app};page;format", 0.2, (70, 74, 0)),
                              (f"{app};accept;[sleep]", 3.7, (70, 74, 0)),
                              (f"{app};page;query;recv;[sleep];--;{reply}", 0.1, (70, 74, 4))])
    record(tmp_path / "shop", pool_stalled(70, 74))
    for source in (tmp_path, tmp_path / "app"):
        [found] = findings(source)
        assert [link["target"] for link in found["chain"]] == ["app", "shop", "shop"]
        assert chain(found)[2] == ("janitor", "waiting", "fsync")
        assert "query" in shown_by(found)
        assert found["summary"].split(". ")[2:] == [
            "Meanwhile it waited for a lock in handle (pthread_mutex_lock), behind thread "
            "janitor of shop, which waited for I/O in compact (fsync)."]


@pytest.mark.parametrize("wait", ["next;pthread_cond_wait", "next;recv", "next;epoll_wait"])
@pytest.mark.parametrize("usual", [0, 0.3, 4])
def test_a_pool_that_runs_out_of_work_has_not_stalled(tmp_path, wait, usual):
    assert findings(record(tmp_path, [
        (f"{WORKER};handle;render", 1, (70, 80, 0)),
        (f"{WORKER};handle;query;recv;[sleep]", 7 - usual, (70, 80, 0)),
        (f"{WORKER};{wait};[sleep]", usual, (70, 80, 8))])) == []


def test_threads_that_leave_the_work_for_a_cache_have_not_stalled(tmp_path):
    [found] = findings(record(tmp_path, [
        (f"{WORKER};serve;render", 0.5, (70, 999, 0)),
        (f"{WORKER};serve;read_command;poll;[sleep]", 7.5, (70, 999, 0)),
        (f"{WORKER};pthread_cond_timedwait;[sleep]", 0, (70, 999, 8))]))
    assert found["kind"] == "cpu_shift"


def test_a_runtime_is_not_named_in_place_of_the_program(tmp_path):
    enter = "Runtime1::monitorenter;SharedRuntime::monitor_enter_helper;ObjectMonitor::enter"
    [found] = findings(record(tmp_path, [
        (f"java;pool;thread_entry;Shop.run_[j];Shop.lookUp_[i];{enter};[sleep]", 0, (70, 73, 4))]))
    assert found["frames"] == ["Shop.run_[j]", "Shop.lookUp_[i]"] and "lookUp" in shown_by(found)


def test_the_chain_goes_on_to_a_child_that_its_parent_gave_up_on(tmp_path):
    release = "locks_remove_file_[k];do_exit_[k];exit;main;cron;cron"
    [found] = findings(record(tmp_path, [
        (f"{WORKER};handle;flock;[sleep];--;{release}", 0, (70, 73, 4)),
        ("cron;cron;main;supervise;wait4;__x64_sys_wait4_[k];[sleep]", 0, (70, 73, 1)),
        ("zip;zip;main;deflate", 0, (70, 73, 1))]))
    assert found["summary"].endswith("ended by cron, as it exited. Meanwhile it waited for another "
                                     "process in supervise, while zip ran main > deflate.")


def test_a_stopped_process_is_one_stall_of_all_its_threads(tmp_path):
    [found] = findings(record(tmp_path, [(f"{thread};nanosleep;[stopped]", 0, (70, 73, count))
                                         for thread, count in [(WORKER, 4), (JANITOR, 1)]]))
    assert found["summary"].startswith("For 3 s, 5 threads of shop stood still, stopped by a signal"
                                       " or a debugger. ")


def test_a_marker_is_no_function(tmp_path):
    [found] = findings(record(tmp_path, [(f"kv;kv;[truncated];{name}", 0, (70, 73, share))
                                         for name, share in zip("pqrs", [0.3, 0.2, 0.2, 0.2])]))
    assert found["frames"] == ["p"] and "callers are not known" in found["summary"]


def test_new_idle_threads_have_not_stalled(tmp_path):
    assert findings(record(tmp_path, [(f"{WORKER};handle", 0.5), (IDLE, 4, (70, 90, 100))])) == []


def test_a_wait_with_no_telling_name_is_a_stall_inside_the_work(tmp_path):
    [found] = findings(record(tmp_path, [
        (f"{WORKER};handle;render", 0.5, (70, 73, 0)), (IDLE, 7.3, (70, 73, 0)),
        (f"{WORKER};handle;borrow;sem_wait;[sleep]", 0.2, (70, 73, 8))]))
    assert "borrow" in found["frames"] and "a timer or a device" in found["summary"]


def test_what_happens_all_the_time_is_usual(tmp_path):
    often = [(second, second + 3, 4) for second in range(5, 180, 10)]
    record(tmp_path, [(LOCKED, 0, *often), (f"{WORKER};handle", 0.1, *often)])
    assert findings(tmp_path) == []


def test_the_worst_comes_first_and_a_range_keeps_its_context(tmp_path):
    record(tmp_path, [(LOCKED, 0, (30, 33, 2), (100, 104, 6), (150, 153, 3))])
    assert [(*times(found), found["occurrences"]) for found in findings(tmp_path)] == [
        (100, 104, 3), (150, 153, 3), (30, 33, 3)]
    assert len(findings(tmp_path, "-n", 2)) == 2
    for words in (["--since", f"@{START + 101}", "--until", f"@{START + 103}"],
                  ["--at", f"@{START + 70}"]):
        assert [times(found) for found in findings(tmp_path, *words)] == [(100, 104)]


def every_minute(level, length=3):
    return [(second, second + length, level) for second in range(20, 600, 60)]


@pytest.mark.parametrize("job", ["sort_rows", "fsync;[uninterruptible]"])
def test_a_scheduled_job_that_harms_nobody_is_only_a_note(tmp_path, job):
    answer = explain(record(tmp_path, [
        (f"{WORKER};handle", 0.2), (f"{WORKER};export", 0, (230, 242, 1.5)),
        (f"{JANITOR};compact;{job}", 0, *every_minute(1))], 600))
    assert [times(found) for found in answer["findings"]] == [(230, 242)]
    [note] = answer["notes"]
    assert "every 60 s, for 3 s" in note and "compact" in note


@pytest.mark.parametrize("lines", [
    [(LOCKED, 0, *every_minute(4))],
    [("kv;kv;main;get", 0.1, *every_minute(0)), ("kv;kv;main;eval", 0, *every_minute(1))]])
def test_a_scheduled_job_that_does_harm_is_one_finding(tmp_path, lines):
    [found] = findings(record(tmp_path, lines, 600))
    assert (found["period_seconds"], found["occurrences"]) == (60, 10)
    assert found["summary"].startswith("Every 60 s, for 3 s, ")


def test_idleness_does_not_crowd_out_a_stall(tmp_path):
    lulls = [(f"shop;pool-{name};start_thread;next;pthread_cond_wait;[sleep]", 1, (100, 160, 9))
             for name in "abcdefghijklmnopqrstuvwxyz"]
    [found] = findings(record(tmp_path, [
        (f"{WORKER};handle;render", 0.5, (70, 73, 0)), (IDLE, 7.5, (70, 73, 0)),
        (f"{WORKER};handle;borrow;sem_wait;[sleep]", 0, (70, 73, 8)), *lulls], 600))
    assert times(found) == (70, 73)


@pytest.mark.parametrize("usual", [0.05, 1])
def test_a_spike_names_its_function_even_on_a_full_core(tmp_path, usual):
    [found] = findings(record(tmp_path, [("kv;kv;main;loop;command;get", usual, (70.5, 73.5, 0)),
                                         ("kv;kv;main;loop;command;eval;run", 0, (70.5, 73.5, 1))]))
    assert found["kind"] == "cpu_spike" and times(found) == pytest.approx((70.5, 73.5), abs=0.21)
    assert found["frames"] == ["eval", "run"] and "run" in shown_by(found)


@pytest.mark.parametrize("before, after, verb", [(0.1, 0.3, "more"), (0.1, 2, "more"),
                                                 (0.8, 0.1, "less")])
def test_a_lasting_shift(tmp_path, before, after, verb):
    [found] = findings(record(tmp_path, [(f"{WORKER};render", 0.2),
                                         (f"{WORKER};parse", before, (303, 999, after))], 600))
    assert (found["kind"], found["ongoing"]) == ("cpu_shift", True)
    assert offset(found["start"]) == pytest.approx(303, abs=1)
    assert f"ran {verb} of parse" in found["summary"] and "parse" in shown_by(found)


@pytest.mark.parametrize("rival, target", [("shop;indexer", "shop"), ("shop;worker", "shop"),
                                           ("batch;batch", "batch")])
def test_starvation_names_who_ran(tmp_path, rival, target):
    lines = {"shop": [(f"{WORKER};mix", 0.3, (70, 73, 0)),
                      (f"{WORKER};mix;[runqueue]", 0.02, (70, 73, 1))]}
    lines.setdefault(target, []).append((f"{rival};start_thread;reindex", 0, (70, 73, 1)))
    for name in lines:
        record(tmp_path / name, lines[name])
    [found] = findings(tmp_path)
    assert (found["kind"], times(found)) == ("starvation", (70, 73))
    assert [link[1:] for link in chain(found)] == [("starved", "mix"), ("running", "reindex")]
    assert "mix" in shown_by(found)


def test_a_thread_that_always_queues_is_starved_only_by_a_rival(tmp_path):
    lines = [(f"{WORKER};mix;[runqueue]", 0.4, (70, 74, 1))]
    assert findings(record(tmp_path / "alone", lines)) == []
    [found] = findings(record(tmp_path / "both", [*lines, (f"{JANITOR};reindex", 0, (70, 74, 1))]))
    assert found["kind"] == "starvation" and "reindex" in found["frames"]


def test_a_cpu_limit_is_named(tmp_path):
    [found] = findings(record(tmp_path, [(f"{WORKER};[throttled];[runqueue]", 0, (70, 75, 2))]))
    assert "CPU limit" in found["summary"]


def test_windows_without_seconds_are_taken_whole_and_said_to_be(tmp_path):
    record(tmp_path, pool_stalled(320, 323), 600)
    for path in tmp_path.glob("*.json"):
        metadata = json.loads(path.read_text())
        del metadata["seconds"]
        path.write_text(json.dumps(metadata))
    answer = explain(tmp_path)
    assert [times(found) for found in answer["findings"]] == [(300, 360)]
    assert re.match(r"Within 60 s, worker threads of shop waited .*, for about 2[45] s in all",
                    answer["findings"][0]["summary"])
    assert answer["windows_without_seconds"] == 10 and "without seconds" in answer["notes"][0]


def test_damaged_windows_are_warned_of(tmp_path):
    record(tmp_path, pool_stalled(130, 133))
    min(tmp_path.glob("*.seconds.gz")).write_bytes(b"rubbish")
    sorted(tmp_path.glob("*.offcpu.folded"))[1].write_text("a;b;[sleep] 1\n")
    result = stackctl("explain", tmp_path)
    assert "taken whole" in result.stderr and "left out" in result.stderr
    assert "janitor" in result.stdout and "could not be read: 1" in result.stdout


def test_names_stay_text(tmp_path):
    name = "it's $(x) \x1b[31m(a|b)"
    [found] = findings(record(tmp_path, [(f"p;t;{name};flock;[sleep]", 0, (70, 73, 2))]))
    assert "\x1b" not in stackctl("explain", tmp_path).stdout
    assert "it's $(x)" in shown_by(found)


def process(pid, mib=10, comm="db", **more):
    return {"pid": pid, "comm": comm, "rss_bytes": mib * MIB, **more}


def write_processes(folder, *minutes, asleep=None):
    for minute, processes in enumerate(minutes):
        weights = (asleep or {}).get(minute, {range(60): 10**6})
        write_seconds_window(folder, START + 60 * minute, details={"processes": processes},
                             offcpu={"db;db;main;accept;[sleep]": weights})
    return folder


def write_restart(folder):
    return write_processes(folder, [process(7)], [process(7, gone=True), process(9)], [process(9)],
                           asleep={1: {range(20): 10**6, range(23, 60): 10**6}})


def test_a_restart_has_its_seconds(tmp_path):
    [found] = findings(write_restart(tmp_path / "it's a db"))
    assert (found["kind"], offset(found["start"]), offset(found["end"])) == ("restart", 80, 83)
    assert found["processes"] == ["db"] and "PID 9" in found["summary"]
    assert "1 window" in shown_by(found)


def test_an_exit_is_no_restart(tmp_path):
    write_processes(tmp_path, [process(7)], [process(7, gone=True)], [], [])
    assert [(found["kind"], found["ongoing"]) for found in findings(tmp_path)] == [("exit", True)]


def test_helpers_and_workers_may_come_and_go(tmp_path):
    write_processes(tmp_path, *([process(7, 100), process(20 + i), process(50 + i, 1, "gzip")]
                                for i in range(5)))
    assert stackctl("explain", tmp_path).stdout.startswith("Nothing stands out in 5 windows, ")


@pytest.mark.parametrize("sizes, expected", [
    ([100, 100, 100, 200, 300, 400], [(180, 360, True)]),
    ([100, 200, 300, 400, 500, 600], [(60, 360, True)]),
    ([100, 100, 900, 900, 900, 900], [(120, 180, False)]),
    ([100, 300, 380, 400, 405, 406], []),  # a cache warms up
    ([100, 250, 400, 100, 250, 400], []),  # a collector's saw-tooth
    ([100, 100, 900, 100, 100, 900], []),
    ([10, 10, 20, 30, 40, 50], []),
])
def test_memory_growth(tmp_path, sizes, expected):
    write_processes(tmp_path, *([process(7, size)] for size in sizes))
    assert [(found["kind"], offset(found["start"]), offset(found["end"]), found["ongoing"])
            for found in findings(tmp_path)] == [("memory_growth", *each) for each in expected]


def test_what_is_no_window_is_refused(tmp_path):
    (tmp_path / "a.folded").write_text("a;b 1\n")
    assert "does not say when" in failure("explain", tmp_path / "a.folded")
    assert "has no windows" in failure("explain", tmp_path)
    assert "its windows run from" in failure("explain", write_restart(tmp_path / "db"), "--at",
                                             f"@{START - 100}")
    assert "takes one" in failure("explain", "a", "b", status=2)


def test_the_routes_answer_as_the_command_does(lab):
    folder = write_restart(lab.dir / "output" / "db")
    site = Site(lab, write_config(lab))
    [expected] = findings(folder)
    for path in ("/api/explain", "/api/explain?target=db", "/api/targets/db/explain"):
        [found] = site.json(path)["findings"]
        assert found | {"command": ""} == expected | {"command": ""}
    assert site.json("/api/explain", since=f"@{START + 130}")["findings"] == []
    assert site.request("/api/explain", target="../output").status == 404
    assert site.request("/api/explain", since="soon").status == 400
