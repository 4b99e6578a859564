"""Whatever the load, a target's samples and [lost] add up to the CPU time that the kernel gives."""

import random
import signal

import pytest

from harness import host, sampled

pytestmark = pytest.mark.statistical


class Measured:
    """A workload that runs only while it is sampled, so that its clock is the reference."""

    def __init__(self, lab, *strain):
        self.process = lab.workload("strain", *strain)
        self.stop()
        self.before = self.process.cpu_seconds()
        self.stolen = host.stolen_seconds()

    def go(self):
        self.process.signal(signal.SIGCONT)

    def stop(self):
        self.process.signal(signal.SIGSTOP)
        self.process.wait_for(lambda: self.process.status("State")[0] == "T", "it to stop")
        self.seconds = self.process.cpu_seconds() - getattr(self, "before", 0)

    def check(self, daemon, target, slack=0):
        """Returns the share that is lost, unless the kernel held back the timers."""
        windows = daemon.windows(target)
        total = sum(window["cpu"].total / window.metadata["frequency"] for window in windows)
        slack += 0.03 * self.seconds + 0.02
        assert total == pytest.approx(self.seconds, abs=slack + host.stolen_seconds() - self.stolen)
        assert sum(window.metadata.get("cpu_time_us", 0) for window in windows) / 1e6 == (
            pytest.approx(self.seconds, abs=0.03 * self.seconds + 0.02)), target
        return sampled(windows).share("[lost]")


def chance(seconds, period, parts=1):
    """How far sampling may go astray before stackd steps in."""
    return 4 * (parts * seconds * period) ** 0.5


def test_deep_stacks_at_a_high_rate_are_sampled_less_and_weigh_more(lab):
    deep = Measured(lab, 500, 1000, 0)
    daemon = lab.daemon({"t": {"pid": deep.process.pid, "max_depth": 1024}}, frequency=9999,
                        interval="1d", inlines="no")
    deep.go()
    deep.process.let_run(2)
    deep.stop()
    daemon.stop()
    period = daemon.windows("t")[-1].metadata.get("longest_sample_us", 0) / 1e6
    assert deep.check(daemon, "t", chance(deep.seconds, period)) < 0.2
    assert period > 2 / 9999
    cpu = daemon.profile("t").without("[lost]")
    assert cpu.share("_start", ..., "main", *["descend"] * 500, "toil") > 0.95


def test_what_sampling_misses_of_a_napper_is_lost(lab):
    napper = Measured(lab, 1, 15, 1)
    daemon = lab.daemon({"t": {"pid": napper.process.pid}}, frequency=199, interval="1d")
    napper.go()
    napper.process.let_run(1.5)
    napper.stop()
    daemon.stop()
    [window] = daemon.windows("t")
    napper.check(daemon, "t", 0 if window["cpu"].lost else chance(napper.seconds, 1 / 199))


def test_snapshots_of_one_target_cost_another_no_samples(lab):
    other = lab.workload("strain", 1, 2000, 2000)
    spinner = Measured(lab, 1, 1000, 0)
    daemon = lab.daemon({"t": {"pid": spinner.process.pid}, "other": {"pid": other.pid}},
                        interval="1d")
    spinner.go()
    while spinner.process.cpu_seconds() < spinner.before + 3:
        lab.stackctl("threads", "other", "--format", "folded", "-n", 40, "-i", "1ms", daemon=daemon)
    spinner.stop()
    daemon.stop()
    assert spinner.check(daemon, "t", chance(spinner.seconds, 1 / 99)) == 0


@pytest.mark.parametrize("seed", [1, 2])
def test_totals_match_the_kernels_through_any_mix(lab, seed):
    dice = random.Random(seed)
    loads = {f"t{i}": Measured(lab, dice.choice([1, 30, 400]), dice.choice([20, 1000]),
                               dice.choice([0, 50, 2000])) for i in range(4)}
    targets = {name: {"pid": load.process.pid, "frequency": dice.choice([499, 1999, 9999]),
                      "max_depth": 512, "inlines": "no"} for name, load in loads.items()}
    daemon = lab.daemon(targets, interval="1d")
    running = list(loads)

    def reload():
        extra = {"extra": {"pid": lab.workload("strain", 1, 100, 1000).pid,
                           "frequency": dice.choice([19, 4999])}}
        daemon.configure(targets | (extra if dice.random() < 0.7 else {}))
        daemon.reload()

    def kill():
        if len(running) > 2:
            victim = loads[running.pop(dice.randrange(len(running)))]
            victim.stop()
            victim.process.kill()

    def snapshot():
        lab.stackctl("threads", dice.choice(running), "--format", "folded", "-n", 10, "-i", "1ms",
                     daemon=daemon)

    for load in loads.values():
        load.go()
    for action in dice.sample([reload, kill, snapshot, snapshot] * 3, 12):
        action()
        loads[dice.choice(running)].process.let_run(0.03)
    lab.stackctl("flush", daemon=daemon)
    for name in running:
        loads[name].stop()
    daemon.stop()
    for name, load in loads.items():
        period = max(window.metadata.get("longest_sample_us", 0) / 1e6 or
                     1 / targets[name]["frequency"] for window in daemon.windows(name))
        load.check(daemon, name, chance(load.seconds, period, parts=2))
