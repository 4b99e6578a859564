"""Which processes belong to which target."""

from types import SimpleNamespace

import pytest

from harness import Lab, build, isolation, unique_name

ABSENT_PID = 4194303


class Scene:
    """Sleeping processes, the targets that choose among them, and who should be in each."""

    def __init__(self, lab):
        self.lab = lab
        self.targets = {}
        self.members = {}

    def target(self, name, members, **selectors):
        self.targets[name] = selectors
        self.members[name] = set(members)

    def sleeper(self, name=None, *arguments, **options):
        program = self.lab.install("lives", name)
        return self.lab.workload(program, "parent", *arguments, **options)


def fork(parent, count=1):
    parent.send()
    return int(parent.expect(r"child (\d+)\n", count)[1])


def set_fixed_targets(scene):
    lab, sleeper, tag = scene.lab, scene.sleeper, unique_name()
    pids = [sleeper().pid for _ in range(3)]
    scene.target("pid", pids, pid=[f"{pids[0]}, {pids[1]}", pids[2]])
    scene.target("second-to-match", [], pid=pids[0])
    scene.target("absent-pid", [], pid=ABSENT_PID)
    scene.target("nothing", [], comm=unique_name())

    sleeper(f"{tag}-c")
    scene.target("comm", [sleeper(f"{tag}-{end}").pid for end in "ab"], comm=f"{tag}-[ab]")
    long_name = f"{unique_name()}-is-longer-than-15-bytes"
    scene.target("long-comm", [sleeper(long_name).pid], comm=long_name)

    (lab.dir / "bin").mkdir()
    scene.target("exe", [sleeper("bin/server").pid], exe=f"{lab.dir}/bin/*")
    upgraded = sleeper("upgraded")
    (lab.dir / "upgraded").unlink()
    scene.target("deleted-exe", [upgraded.pid], exe=lab.dir / "upgraded")

    sleeper(None, f"--id={tag}", "aaaa")
    scene.target("cmdline", [sleeper(None, f"--id={tag}", "aa").pid], cmdline=f"={tag} a{{1,3}}$")

    both = unique_name()
    wanted = sleeper(both, "wanted")
    lab.workload(lab.dir / both, "parent", "other")
    scene.target("every-key", [wanted.pid], comm=both, cmdline="wanted")


def set_changing_targets(scene):
    """Runs up to `yield` before the daemon starts, and the rest once it is sampling."""
    lab, sleeper = scene.lab, scene.sleeper
    with_children, alone = sleeper(), sleeper()
    scene.target("children", [with_children.pid, fork(with_children)], pid=with_children.pid)
    scene.target("no-children", [alone.pid], pid=alone.pid, children="no")
    fork(alone)

    names = {target: unique_name() for target in ("late", "exec-in", "exec-out", "rename")}
    for target, name in names.items():
        scene.target(target, [], comm=name, children="no")
    arriving = lab.workload("lives", "exec", lab.install("waits", names["exec-in"]))
    leaving = lab.workload(lab.install("lives", names["exec-out"]), "exec", build.workload("waits"))
    scene.members["exec-out"] = {leaving.pid}
    renamed = lab.workload("lives", "rename", names["rename"])

    old, pidfile = sleeper(), lab.dir / "pidfile"
    pidfile.write_text(f"{old.pid}\n")
    scene.target("pidfile", [old.pid], pidfile=pidfile)
    scene.target("late-pidfile", [], pidfile=lab.dir / "run" / "pidfile")

    top = isolation.Cgroup(lab)
    below, outside = isolation.Cgroup(lab, top), isolation.Cgroup(lab)
    staying, mover = sleeper(wrapper=below.wrapper), sleeper(wrapper=top.wrapper)
    newcomer = sleeper()
    scene.target("cgroup", [staying.pid, mover.pid], cgroup=top.name[:-1] + "?", children="no")

    yield

    scene.members["children"].add(fork(with_children, 2))
    fork(alone, 2)
    scene.members["late"] = {sleeper(names["late"]).pid}
    for process in (arriving, leaving):
        process.send("\n")
        process.expect("ready", 2)
    renamed.send()
    renamed.expect("renamed")
    scene.members |= {"exec-in": {arriving.pid}, "exec-out": set(), "rename": {renamed.pid}}

    (lab.dir / "run").mkdir()
    for target in ("pidfile", "late-pidfile"):
        new = sleeper()
        scene.targets[target]["pidfile"].write_text(f"{new.pid}\n")
        scene.members[target] = {new.pid}

    outside.add(mover)
    top.add(newcomer)
    scene.members["cgroup"] = {staying.pid, newcomer.pid, sleeper(wrapper=below.wrapper).pid}


@pytest.fixture(scope="module")
def run():
    with Lab() as lab:
        scene = Scene(lab)
        set_fixed_targets(scene)
        changes = set_changing_targets(scene)
        next(changes)
        daemon = lab.daemon(scene.targets, processes="pid", profiles="offcpu")

        def observe(since):
            return {name: (set(members), daemon.wait_windows(name, since=since)[0])
                    for name, members in scene.members.items()}
        before = observe(since=0)
        next(changes, None)
        # A PID file may be noticed only at the next edge.
        for name in ("pidfile", "late-pidfile"):
            since = daemon.wait_window(name, lambda window: scene.members[name] <= window.pids,
                                       f"{name} to be followed").end
        return SimpleNamespace(before=before, after=observe(since), log=daemon.log)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("target", [
    "pid", "second-to-match", "absent-pid", "nothing", "comm", "long-comm", "exe", "deleted-exe",
    "cmdline", "every-key", "children", "no-children", "late", "exec-in", "exec-out", "rename",
    "pidfile", "late-pidfile", "cgroup"])
def test_a_target_has_just_the_processes_that_it_selects(run, target, moment):
    members, window = getattr(run, moment)[target]
    assert window.pids == members
    assert {int(frame.rpartition("/")[2]) for frame in window["offcpu"].processes} == members


def test_a_window_with_no_process_has_metadata_only(run):
    assert run.before["nothing"][1].metadata["profiles"] == {}


def test_an_absent_pid_is_reported(run):
    assert str(ABSENT_PID) in run.log
