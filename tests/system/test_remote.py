"""Remote profiling with both real pprof clients, and the metrics."""

import re
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from harness import Lab, build, host, merge, wait_for
from harness.pprof import Pprof
from harness.web import Site, write_config


@pytest.fixture(scope="module")
def served():
    with Lab() as lab:
        spin, odd = lab.workload("spin"), lab.install("memory", "count--")
        leaky = lab.workload(odd, wrapper=[build.STACKCTL, "run", "--heap", "--"])
        daemon = lab.daemon({
            "spin": {"pid": spin.pid, "frequency": 499, "kernel_stacks": "no"},
            "leaky": {"pid": leaky.pid, "profiles": "offcpu, heap", "threads": "none"},
            "absent": {"comm": lab.dir.name[-8:] + "-no"}})
        leaky.send("family")
        leaky.expect("^done family")
        daemon.settled_windows("spin", 20)
        yield SimpleNamespace(lab=lab, daemon=daemon, leaky=leaky, site=Site(lab, daemon.config))


def client(served, *argv, path, user="", status=0):
    return served.lab.run(host.tool(argv[0]), *argv[1:],
                          f"http://{user}{served.site.address}/targets/{path}",
                          env={"PPROF_TMPDIR": served.lab.dir, "no_proxy": "*"}, status=status)


def go_pprof(served, path, unit="ms", **options):
    return client(served, "go", "tool", "pprof", "-top", f"-unit={unit}", path=path, **options)


def google_pprof(served, path, **options):
    return client(served, "google-pprof", "--text", "--seconds=1", path=path, **options)


def table(text):
    """From function to (flat, cumulative). Both clients print the same columns."""
    rows = re.findall(r"(?m)^ *([\d.]+)\w* +\S+% +\S+% +([\d.]+)\w* +\S+% +(.+)$", text)
    return {name: (float(flat), float(cum)) for flat, cum, name in rows}


def fetch(served, path, **parameters):
    reply = served.site.request(f"/targets/{path}", **parameters)
    assert reply.status == 200, reply.text
    return Pprof(reply.body)


def test_go_pprof(served):
    output = go_pprof(served, "spin/debug/pprof/profile?seconds=1").stdout
    assert "Type: cpu" in output and table(output)["inner"][0] > 0
    assert table(output)["main"][1] >= table(output)["outer"][1] >= table(output)["inner"][0]
    heap = table(go_pprof(served, "leaky/debug/pprof/heap", "MB").stdout)
    assert heap["by_calloc"] == (32, 32)
    assert "add heap to profiles" in go_pprof(served, "spin/debug/pprof/heap", status=1).stderr


def test_google_pprof_keeps_the_caller_that_all_stacks_share(served):
    result = google_pprof(served, "spin/pprof/profile")
    rows = table(result.stdout)
    assert "Removing" not in result.stderr and not any(name.startswith("0x") for name in rows)
    assert rows["main"][1] >= rows["outer"][1] >= rows["inner"][0] > 0
    assert f"Total: {sum(flat for flat, _ in rows.values()):.0f} samples" in result.stdout


def test_google_pprof_heap(served):
    rows = table(google_pprof(served, "leaky/pprof/heap").stdout)
    assert rows["by_calloc"] == (32, 32) and rows["family"] == (0, 256)
    assert rows["count- -"][1] >= 256
    assert "add heap to profiles under [target spin]" in google_pprof(
        served, "spin/pprof/heap", status=1).stderr


def test_the_heap_with_seconds_is_its_change_over_that_time(served):
    def take(step):
        done = served.leaky.log.count("done ")
        served.leaky.send(step)
        served.leaky.expect("^done ", done + 1)

    def megabytes_during(step):
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(fetch, served, "leaky/debug/pprof/heap", seconds=1)
            time.sleep(0.5)
            take(step)
        return round(reply.result().total / 2**20)

    held = fetch(served, "leaky/debug/pprof/heap", seconds=0.1)
    assert (held.types, held.stacks) == (["inuse_space:bytes"], {}) and held.seconds >= 0.099
    assert served.site.request("/targets/leaky/pprof/heap", seconds=0.1).text.splitlines() == [
        "heap profile: 0: 0 [0: 0] @ heapprofile"]
    # On a busy machine a step may miss its second.
    wait_for(lambda: (megabytes_during("release"), megabytes_during("family")) == (-256, 256),
             "both steps in their profiles")


def test_both_clients_can_send_the_token(served):
    lab, token = served.lab, "0123456789abcdef"
    (lab.dir / "token").write_text(token)
    config = write_config(lab, f"token_file = {lab.dir}/token", output_dir=served.daemon.output_dir,
                          control_socket=served.daemon.control_socket)
    guarded = SimpleNamespace(lab=lab, site=Site(lab, config))
    assert "401" in go_pprof(guarded, "leaky/debug/pprof/heap", status=1).stderr
    assert "by_calloc" in go_pprof(guarded, "leaky/debug/pprof/heap", user=f"me:{token}@").stdout
    assert "by_calloc" in google_pprof(guarded, "leaky/pprof/heap", user=f"me:{token}@").stdout


def test_overlapping_requests_get_their_seconds_and_files_keep_their_totals(served):
    since = time.time()
    asked = [("leaky", "offcpu", 1.5), ("spin", "wall", 1), ("leaky", "offcpu", 0.5)]
    with ThreadPoolExecutor() as pool:
        profiles = list(pool.map(
            lambda ask: fetch(served, f"{ask[0]}/debug/pprof/{ask[1]}", seconds=ask[2]), asked))
    for profile, (_, kind, seconds) in zip(profiles, asked):
        assert profile.types == [f"{kind}:nanoseconds"]
        assert profile.start >= since - 0.002 and profile.seconds >= seconds - 0.002
    # The one thread sleeps throughout, so its waits must fill each profile and each file.
    for profile in profiles[::2]:
        assert profile.total / 1e9 == pytest.approx(profile.seconds, rel=0.05)
        assert all(stack.startswith("count--;_start;") for stack in profile.stacks)
    wall = profiles[1]
    running = sum(weight for stack, weight in wall.stacks.items() if stack.endswith(";inner"))
    assert 2e6 <= running <= wall.total

    served.daemon.wait_windows("leaky")
    windows = served.daemon.windows("leaky", since)
    assert not any(window.partial for window in windows)
    assert merge(windows, "offcpu").total / 1e6 == pytest.approx(
        windows[-1].end - windows[0].start, rel=0.02)


def test_a_target_with_no_process_gives_an_empty_profile(served):
    profile = fetch(served, "absent/debug/pprof/profile", seconds=0.05)
    assert profile.total == 0 and profile.period == round(1e9 / 99)
    assert served.site.request("/targets/absent/pprof/cmdline").text == "absent\n"


def test_symbols_and_cmdline(served):
    def ask(page, **options):
        return served.site.request(f"/targets/spin/pprof/{page}", **options)

    def sampled():
        body = ask("profile", seconds=0.2).body
        return len(body) > 64 and struct.unpack(f"{len(body) // 8}Q", body)
    words = wait_for(sampled, "a sample")
    assert words[:5] == (0, 3, 0, round(1e6 / 499), 0) and words[-3:] == (0, 1, 0)
    root = words[6 + words[6]]
    assert ask("symbol", method="POST", body=f"0x1+{root - 1:#x}\n").text == (
        f"0x{root - 1:016x}\tspin\n")
    assert ask("symbol", method="POST", body="main").status == 400
    assert ask("symbol", method="POST", headers={"Content-Length": 3 << 20}).status == 413
    assert ask("cmdline").text == f"{build.workload('spin').resolve()}\n"


@pytest.mark.parametrize("path, status, message", [
    ("spin/debug/pprof/profile?seconds=301", 400, "from 0.01 to 300"),
    ("spin/debug/pprof/offcpu?seconds=0", 400, "from 0.01 to 300"),
    ("spin/pprof/profile?seconds=nan", 400, "%warn seconds must be"),
    ("leaky/debug/pprof/wall", 404, "add cpu to profiles"),
    ("nobody/debug/pprof/profile", 404, "no target"),
])
def test_refusals(served, path, status, message):
    reply = served.site.request(f"/targets/{path}")
    assert reply.status == status and message in reply.text


def read_metrics(lab, site):
    text = site.request("/metrics").text
    lab.run(host.tool("promtool"), "check", "metrics", input=text)
    return {name: float(value) for name, value in re.findall(r"(?m)^stackd_(\S+) (\S+)$", text)}


def test_metrics_agree_with_the_files(served):
    def on_disk():
        windows = served.daemon.windows("spin")
        return len(windows), merge(windows, "cpu").total, served.daemon.profile(
            "leaky", "offcpu").total / 1e6
    least = on_disk()
    served.daemon.wait_windows("spin", since=served.daemon.windows("spin")[-1].start + 0.01)
    metrics = read_metrics(served.lab, served.site)
    now = time.time()
    for target in ("spin", "leaky"):
        served.daemon.wait_window(target, lambda window: True, "a window")
    names = ['windows_written_total{target="spin"}',
             'recorded_samples_total{target="spin",kind="cpu"}',
             'recorded_seconds_total{target="leaky",kind="offcpu"}']
    for low, name, high in zip(least, names, on_disk()):
        assert 0 < low <= metrics[name] <= high, name
    assert metrics["up"] == metrics['processes{target="spin"}'] == 1
    assert metrics['lost_samples_total{target="spin",kind="cpu"}'] == 0
    assert metrics['write_errors_total{target="spin"}'] == 0
    assert metrics["cpu_seconds_total"] > 0 and metrics["resident_memory_bytes"] > 1e6
    assert (now - 3600 < metrics["start_time_seconds"]
            < metrics['last_window_end_time_seconds{target="spin"}'] < now + 1)
    assert not any('kind="heap"' in name for name in metrics)


def test_without_a_daemon_and_with_one_that_never_answers(lab):
    (lab.dir / "output/db").mkdir(parents=True)
    site = Site(lab, write_config(lab))
    assert read_metrics(lab, site) == {"up": 0}
    reply = site.request("/targets/db/debug/pprof/profile")
    assert reply.status == 503 and "stackd is not running" in reply.text

    with socket.socket(socket.AF_UNIX) as silent, ThreadPoolExecutor() as pool:
        silent.bind(str(lab.dir / "control"))
        silent.listen()
        silent.settimeout(120)
        pool.submit(site.request, "/targets/db/debug/pprof/profile", seconds=300)
        with silent.accept()[0] as status:
            status.recv(4096)
            status.sendall(b'{"targets": [{"name": "db", "profiles": {"cpu": {}}}]}\n')
        with silent.accept()[0]:
            site.process.signal(signal.SIGTERM)
            assert site.process.wait() == 0
