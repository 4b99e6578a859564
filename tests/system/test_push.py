"""`stackctl push`, against a stand-in for Pyroscope."""

import base64
import os
import re
import signal
import threading
from collections import Counter
from datetime import timezone

import pytest

from harness import build
from harness.ctl import DAY, write_window
from harness.pyroscope import HANG_UP, PUSH_FAILED, RATE_LIMITED, Pyroscope

DIRECT = {"no_proxy": "*"}
CPU, OFFCPU = "samples:count", "offcpu:nanoseconds"


def configure(lab, url, credentials=None):
    path = lab.dir / "push.conf"
    text = (f"[stackd]\noutput_dir = {lab.dir}/output\n"
            f"[push]\nurl = {url}\nstate_dir = {lab.dir}/state\n")
    if credentials is not None:
        (lab.dir / "secret").write_text(credentials, newline="")
        text += f"credentials_file = {lab.dir}/secret\n"
    path.write_text(text)
    return path


def start(lab, config):
    return lab.start(build.STACKCTL, "-c", config, "push", env=DIRECT)


def once(lab, config, status=0):
    return lab.stackctl("-c", config, "push", "--once", env=DIRECT, status=status).stderr


def add_windows(lab, minutes, target="db"):
    """Returns what `summary` should give for them."""
    for minute in minutes:
        write_window(lab.dir / "output" / target, minute,
                     {"cpu": {"db;io;main;work": 7}, "offcpu": {"db;io;main;[sleep]": 900}})
    return Counter((target, minute, kind) for minute in minutes for kind in (CPU, OFFCPU))


def summary(uploads):
    midnight = DAY.replace(tzinfo=timezone.utc).timestamp()
    return Counter((upload.service, round((upload.profile.start - midnight) / 60),
                    upload.profile.types[0]) for upload in list(uploads))


def test_outages_and_a_kill_lose_nothing_and_repeat_only_what_was_in_flight(lab):
    server = Pyroscope(lab)
    config = configure(lab, server.url)
    expected = add_windows(lab, range(4)) + add_windows(lab, range(3), "web")
    pusher = start(lab, config)
    pusher.expect("cannot reach .* trying again")

    ok, held = (200, ""), threading.Event()
    lab.callback(held.set)
    server.plan += [ok, (503, ""), ok, (429, "", ("Retry-After", 1)), ok,
                    (422, PUSH_FAILED + "resource_exhausted: push rate limit exceeded"), ok, held]
    server.listen()
    pusher.wait_for(lambda: len(server.taken) == 5, "the request that is held")
    assert server.attempts[4].time - server.attempts[3].time >= 1
    assert "takes profiles again" in pusher.log and "skipped" not in pusher.log
    assert pusher.kill() == -signal.SIGKILL
    in_flight = summary(server.taken[-1:])

    expected += add_windows(lab, [4, 5])
    pusher = start(lab, config)
    pusher.wait_for(lambda: summary(server.taken) >= expected, "the backlog")
    expected += add_windows(lab, [6, -5]) + add_windows(lab, [6], "new")  # -5: a clock set back
    pusher.wait_for(lambda: summary(server.taken) >= expected, "the new windows")
    pusher.signal(signal.SIGTERM)
    assert pusher.wait() == 0
    assert "profiles sent: 0" in once(lab, config)
    assert summary(server.taken) == expected + in_flight


def test_what_the_daemon_writes_arrives_with_its_stacks_and_labels(lab):
    server = Pyroscope(lab).listen()
    daemon = lab.daemon({"my.db": {"pid": lab.workload("spin").pid, "profiles": "cpu",
                                   "labels": "env=prod"}},
                        {"push": {"url": server.url + "/ingest/", "state_dir": lab.dir / "state"}})
    daemon.collect("my.db", "cpu", 5, "inner")
    daemon.stop()
    once(lab, daemon.config)

    windows = [window for window in daemon.windows("my.db") if window["cpu"].total]
    assert len(server.taken) == len(windows)
    for upload, window in zip(server.taken, windows):
        assert upload.service == "my.db" and "Authorization" not in upload.headers
        assert upload.labels == {"target": "my.db", "host": window.metadata["host"], "env": "prod"}
        assert upload.profile.types == [CPU, "cpu:nanoseconds"]
        assert upload.profile.start == pytest.approx(window.start, abs=0.002)
        assert upload.profile.stacks == {";".join(stack): count
                                         for stack, count in window["cpu"].stacks.items()}


def test_each_kind_and_awkward_labels(lab):
    server = Pyroscope(lab).listen()
    stacks = {"db;io;main;" + "f" * 65535: 3}
    labels = {"app.io/name": "a,b}{c=d&é;", "__name__": "x", "none": "", "host": "mine",
              "service_name": "the shop"}
    kinds = dict.fromkeys(["cpu", "memory", "heap", "alloc", "large"], stacks) | {"offcpu": {}}
    write_window(lab.dir / "output/db", 0, kinds, compress=True, labels=labels)
    write_window(lab.dir / "output/db", 1, {})
    write_window(lab.dir / "output/db/incidents/20260302T000000Z-stall", 0, kinds)
    once(lab, configure(lab, server.url))
    assert [upload.profile.types[0] for upload in server.taken] == [
        CPU, "memory:bytes", "inuse_space:bytes", "alloc_space:bytes", "large:bytes"]
    for upload in server.taken:
        assert upload.profile.stacks == stacks and upload.service == "the_shop"
        assert upload.labels == {"target": "db", "host": "mine", "app_io_name": "a_b__c=d&é;"}


def test_the_heap_is_a_level_with_the_period_type_of_a_heap_profile(lab):
    server = Pyroscope(lab).listen()
    write_window(lab.dir / "output/db", 0, dict.fromkeys(["cpu", "heap", "alloc"], {"db;io;f": 3}))
    once(lab, configure(lab, server.url))
    assert [(upload.profile.period_type, upload.profile.seconds) for upload in server.taken] == [
        ("cpu:nanoseconds", 60), ("space:bytes", 0), ("space:bytes", 60)]


def wide_stacks(count, name_length=0):
    return {f"db;io;main;{str(n).rjust(name_length, 'f')}": 1 + n % 7 for n in range(count)}


@pytest.mark.parametrize("count, name_length", [(16001, 0), (3000, 1000), (200, 30000)],
                         ids=["samples", "burst", "size"])
def test_a_large_profile_arrives_whole_in_parts_and_none_is_refused(lab, count, name_length):
    server = Pyroscope(lab).listen()
    stacks = wide_stacks(count, name_length)
    write_window(lab.dir / "output/db", 0, {"cpu": stacks})
    once(lab, configure(lab, server.url))
    assert server.stored(CPU) == stacks
    assert sum(upload.profile.total for upload in server.attempts) == sum(stacks.values())


def test_a_restart_between_parts_goes_on_from_the_one_in_flight(lab):
    server = Pyroscope(lab).listen()
    config, stacks = configure(lab, server.url), wide_stacks(150, 30000)
    write_window(lab.dir / "output/db", 0, {"cpu": stacks})
    held = threading.Event()
    lab.callback(held.set)
    server.plan += [(200, ""), (200, ""), held]
    pusher = start(lab, config)
    pusher.wait_for(lambda: len(server.taken) == 3, "the part that is held")
    pusher.kill()

    # So many stale entries get the list trimmed, and the next run reads what that left.
    place = lab.dir / "state/db.sent"
    place.write_text("".join(f"20260101T000000Z_{n}.json\n" for n in range(1, 99))
                     + place.read_text() + "3:20260302T000000Z.cpu")
    server.plan.append((503, ""))
    once(lab, config, status=1)
    assert len(place.read_text().split()) == 2
    once(lab, config)
    first = server.taken[0].profile.millisecond
    assert [upload.profile.millisecond - first for upload in server.taken] == [0, 1, 2, 2, 3, 4]
    assert server.stored(CPU) == stacks


def test_a_part_that_is_refused_for_good_costs_only_itself(lab):
    server = Pyroscope(lab).listen()
    config, stacks = configure(lab, server.url), wide_stacks(80, 30000)
    write_window(lab.dir / "output/db", 0, {"cpu": stacks})
    server.plan += [(200, ""), (413, "")]
    assert "skipped part 2 of 20260302T000000Z.cpu.folded" in once(lab, config, status=1)
    assert server.stored(CPU) + server.attempts[1].profile.stacks == stacks
    assert "profiles sent: 0" in once(lab, config)


def test_what_the_server_would_cut_or_refuse_is_cut_to_fit(lab):
    server = Pyroscope(lab).listen()
    deep, long = [f"f{n}" for n in range(1024)], [str(n).ljust(60000, "g") for n in range(40)]
    stacks = {";".join(["db;deep", *deep]): 1, ";".join(["db;fits", *deep[:1000]]): 2,
              ";".join(["db;long", *long]): 3, f"db;{'é' * 1500};{'é' * 40000}": 4}
    labels = {"k" * 2000: "x" + "é" * 2000} | {f"label{n}": "x" for n in range(63)}
    for minute in range(2):
        write_window(lab.dir / "output/db", minute, {"cpu": stacks}, labels=labels)
    assert once(lab, configure(lab, server.url)).count("leaving out label21 and") == 1
    assert server.stored(CPU) == {
        ";".join(["db;deep;[truncated]", *deep[-999:]]): 2, ";".join(["db;fits", *deep[:1000]]): 4,
        ";".join(["db;long;[truncated]", *long[-17:]]): 6, f"db;{'é' * 1024};{'é' * 32767}": 8}
    assert server.taken[0].labels["k" * 1024] == "x" + "é" * 1023


def is_an_early_cpu_profile(upload):
    [(_, minute, kind)] = summary([upload])
    return minute < 2 and kind == CPU


def test_a_profile_that_is_always_refused_blocks_no_other_and_is_not_lost(lab):
    server = Pyroscope(lab).listen()
    server.is_over_quota = is_an_early_cpu_profile
    config = configure(lab, server.url)
    refused = Counter([("db", 0, CPU), ("db", 1, CPU)])
    expected = add_windows(lab, range(3))
    assert RATE_LIMITED[1] in once(lab, config, status=1)
    assert summary(server.attempts) == expected and summary(server.taken) == expected - refused

    pusher = start(lab, config)
    pusher.expect("keeping that profile for later", count=3)
    expected += add_windows(lab, [3])
    pusher.wait_for(lambda: summary(server.taken) == expected - refused, "the new window")
    server.is_over_quota = lambda upload: False
    pusher.wait_for(lambda: summary(server.taken) >= expected, "what was refused")
    pusher.signal(signal.SIGTERM)
    assert pusher.wait() == 0
    assert "profiles sent: 0" in once(lab, config)
    assert summary(server.taken) == expected


def test_what_is_refused_for_good_or_damaged_is_reported_once_and_skipped(lab):
    server = Pyroscope(lab).listen()
    config = configure(lab, server.url)
    expected = add_windows(lab, range(5))
    (lab.dir / "output/db/20260302T000200Z.json").write_text("{")
    (lab.dir / "output/db/20260302T000300Z.cpu.folded").unlink()
    server.plan += [(422, PUSH_FAILED + "invalid_argument: too old\x1b[2J"), (413, ""), (400, "")]
    log = once(lab, config, status=1)
    assert "skipped 20260302T000000Z.cpu.folded: " in log and "too old?[2J" in log
    assert log.count("skipped") == 5
    assert set(summary(server.taken)) == {("db", 1, OFFCPU), ("db", 3, OFFCPU), ("db", 4, CPU),
                                          ("db", 4, OFFCPU)} < set(expected)
    assert "profiles sent: 0" in once(lab, config)


def test_a_wrong_address_or_password_costs_no_window(lab):
    server = Pyroscope(lab).listen()
    config = configure(lab, server.url)
    expected = add_windows(lab, [0])
    for answer, advice in [((401, ""), "check credentials_file"), ((404, ""), "check url"),
                           ((307, "", ("Location", server.url + "/moved")), "check url"),
                           ((400, "Client sent an HTTP request to an HTTPS server."), "HTTPS"),
                           (HANG_UP, "cannot reach")]:
        server.plan.append(answer)
        assert advice in once(lab, config, status=1)
    server.taken.clear()
    once(lab, config)
    assert summary(server.taken) == expected


def test_the_place_survives_a_torn_line_and_follows_retention(lab):
    server = Pyroscope(lab).listen()
    config = configure(lab, server.url)
    expected = add_windows(lab, [0])
    once(lab, config)
    place = lab.dir / "state/db.sent"
    place.write_text(place.read_text() + "20260302T0001")
    expected += add_windows(lab, [1])
    once(lab, config)
    assert "20260302T000100Z.cpu.folded" in place.read_text().split()
    place.write_text("".join(f"2026010{day}T{hour:02}0000Z.json\n" for day in range(1, 5)
                             for hour in range(24)) + place.read_text())
    once(lab, config)
    assert place.read_text().split() == ["20260302T000000Z.json", "20260302T000100Z.json"]
    assert summary(server.taken) == expected


def test_a_folder_that_vanishes_in_mid_window_is_sent_when_it_comes_back(lab):
    server = Pyroscope(lab).listen()
    expected = add_windows(lab, range(3))
    folder, away = lab.dir / "output/db", lab.dir / "away"
    os.utime(folder, (1, 1))
    server.plan.append(lambda: folder.rename(away) and (200, ""))
    pusher = start(lab, configure(lab, server.url))
    pusher.expect("20260302T000200Z.json: it is gone")
    others = add_windows(lab, [0], "web")
    pusher.wait_for(lambda: summary(server.taken) >= others, "the other target")
    away.rename(folder)
    pusher.wait_for(lambda: summary(server.taken) >= expected, "the rest")
    assert summary(server.taken) == expected + others


def test_two_pushers_cannot_share_a_place(lab):
    config = configure(lab, Pyroscope(lab).url)
    start(lab, config).expect("pushing")
    assert "another stackctl push uses" in once(lab, config, status=1)


@pytest.mark.parametrize("credentials, authorization, tenant", [
    ("\ufeffuser = 42\r\nPassword = 'a #b:c'\r\n",
     "Basic " + base64.b64encode(b"42:a #b:c").decode(), None),
    ("[push]\ntoken = glc_e30==  # ours\ntenant = team-a", "Bearer glc_e30==", "team-a"),
])
def test_credentials(lab, credentials, authorization, tenant):
    server = Pyroscope(lab).listen()
    add_windows(lab, [0])
    once(lab, configure(lab, server.url, credentials))
    headers = server.taken[0].headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (authorization, tenant)


@pytest.mark.parametrize("url, credentials, message", [
    ("{}", "hunter2", "secret:1: expected user"),
    ("{}", "hunter2==", "secret:1: expected user"),
    ("{}", "user = a\npassword = 'hunter2", "secret:2: the value is missing or unclear"),
    ("{}", "token = hunter2\ntoken = hunter2", "secret:2: an earlier line"),
    ("{}", "password = hunter2", "a user and a password"),
    ("{}", "", "no user, token or tenant"),
    ("http://a:hunter2@127.0.0.1", None, "push.conf:4: url: .*credentials_file"),
    ("127.0.0.1:4040", None, "push.conf:4: url: expected"),
    ("http://127.0.0.1:99999", None, "url under .push.: Port"),
])
def test_bad_settings_are_explained_and_no_secret_is_shown(lab, url, credentials, message):
    log = once(lab, configure(lab, url.format(Pyroscope(lab).url), credentials), status=78)
    assert re.search(message, log) and "hunter2" not in log
