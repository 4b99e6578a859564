"""The rows of cost.py that time a context switch."""

import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from meters import empty_hooks, interval, ratio_interval, say
from harness import Lab, Process, bpf, host

ROUNDS = 12
# A neighbour on the same core slows everything by half for seconds on end. Only turns whose
# yardstick is this close to the usual one are compared.
SAME_WEATHER = 0.08


@dataclass
class Turn:
    switch: float
    yardstick: float


Round = dict[str, list[Turn]]  # by watcher


def play(players: Process) -> list[Turn]:
    before = len(players.log)
    count = players.log.count("done") + 1
    players.send()
    time.sleep(0.35)  # rather than poll, which would switch too
    players.expect("^done", count)
    return [Turn(float(switch), float(yardstick))
            for switch, yardstick in re.findall(r"(\S+) ns, beside (\S+)", players.log[before:])]


def watchers_of(lab: Lab, players: Process) -> dict[str, Callable[[], Process]]:
    bystander = lab.workload("waits", "asleep")

    def offcputime() -> Process:
        peer: Process = lab.start(host.tool("offcputime"), "-p", players.pid, "-m", 1)
        peer.wait_for(lambda: bpf.attachments(peer), "offcputime to attach")
        return peer

    def stackd(target: Process) -> Process:
        keys = {"pid": target.pid, "inlines": "no"}
        daemon: Process = lab.daemon({"t": keys}, interval="1d", cache_dir=lab.dir / "cache")
        return daemon

    return {"stackd, a target": lambda: stackd(players),
            "offcputime": offcputime,
            "stackd, no target": lambda: stackd(bystander),
            "empty programs": lambda: empty_hooks(lab)}


def play_round(players: Process, watchers: dict[str, Callable[[], Process]]) -> Round:
    turns = {"bare": play(players)}
    for name, start in watchers.items():
        watcher = start()
        time.sleep(0.2)  # for what it does just after its start
        turns[name] = play(players)
        watcher.kill()
        time.sleep(0.1)  # the kernel detaches after a grace period
        turns["bare"] += play(players)
    return turns


def nanoseconds_of(turns: list[Turn], usual: float) -> float | None:
    """What a switch would have taken with the usual yardstick, if any turn was near that."""
    scaled = [turn.switch * usual / turn.yardstick for turn in turns
              if abs(turn.yardstick / usual - 1) < SAME_WEATHER]
    return statistics.median(scaled) if scaled else None


def usual_yardstick(rounds: list[Round]) -> float:
    """The one that most others are near."""
    yardsticks = [turn.yardstick for turns in rounds for turn in turns["bare"][::5]]
    return max(yardsticks, key=lambda middle: sum(
        abs(other / middle - 1) < SAME_WEATHER for other in yardsticks))


def added_by(name: str, rounds: list[Round], usual: float) -> list[float]:
    pairs = [(nanoseconds_of(turns[name], usual), nanoseconds_of(turns["bare"], usual))
             for turns in rounds]
    return [watched - bare for watched, bare in pairs if watched and bare]


def switch(lab: Lab) -> None:
    players = lab.workload("pingpong")
    watchers = watchers_of(lab, players)
    rounds: list[Round] = []
    while len(rounds) < 3 * ROUNDS:
        rounds.append(play_round(players, watchers))
        usual = usual_yardstick(rounds)
        added = {name: added_by(name, rounds, usual) for name in watchers}
        if all(len(results) >= ROUNDS for results in added.values()):
            break

    every_bare = [turn for turns in rounds for turn in turns["bare"]]
    say(f"ns added to a context switch of {nanoseconds_of(every_bare, usual):.0f}:")
    for name, results in added.items():
        say(f"  {name}: {interval(results)} in {len(results)} rounds")
    for ours, peer in [("stackd, a target", "offcputime"), ("empty programs", "offcputime"),
                       ("stackd, no target", "empty programs")]:
        say(f"  {ours} to {peer}: {ratio_interval(added[ours], added[peer])}")
