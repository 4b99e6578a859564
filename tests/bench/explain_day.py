"""`stackctl explain` over a day of a busy MariaDB, with a stall in each hour.

Three real minutes are recorded, the last with the stall, and repeated to fill the day."""

import gzip
import json
import statistics
import time
import zlib
from datetime import datetime, timedelta
from pathlib import Path

from made_up_stacks import STACKCTL, measure
from meters import say
from harness import Lab, servers, stories

DAY = datetime(2026, 1, 1)


def record_minutes(lab: Lab) -> list[Path]:
    story = stories.long_transaction(lab)
    stories.favoured(servers.mariadb_load(lab))
    daemon = lab.daemon({"db": {"pid": story.server.pid}}, interval="1h")
    time.sleep(10)
    for has_stall in (False, False, True):
        lab.stackctl("flush", daemon=daemon)
        time.sleep(30)
        end = time.time() + 30
        if has_stall:
            story.disturb()
        time.sleep(max(0.0, end - time.time()))
    daemon.stop()
    story.server.close()
    return sorted((daemon.output_dir / "db").glob("*.json"))[-3:]


def copy_window(source: Path, folder: Path, start: datetime, suffix: str) -> None:
    metadata = json.loads(source.read_text())
    times = {key: datetime.fromisoformat(metadata[key][:-1]) for key in ("start", "end")}
    shift = start - times["start"].replace(microsecond=0)
    metadata |= {key: f"{moment + shift:%FT%T.%f}"[:-3] + "Z" for key, moment in times.items()}
    stem = f"{start:%Y%m%dT%H%M%SZ}"
    for kind, entry in metadata["profiles"].items():
        original = source.with_name(entry["file"] + suffix)
        if not original.exists():
            original.write_bytes(gzip.compress(source.with_name(entry["file"]).read_bytes(), 6))
        entry["file"] = f"{stem}.{kind}.folded{suffix}"
        (folder / entry["file"]).hardlink_to(original)

    inflater = zlib.decompressobj(wbits=31)
    head = inflater.decompress(source.with_name(metadata["seconds"]["file"]).read_bytes())
    magic, version, first, rest = head.split(b",", 3)
    head = b",".join([magic, version, b"%d" % (int(first) + shift.total_seconds()), rest])
    metadata["seconds"]["file"] = f"{stem}.seconds.gz"
    (folder / f"{stem}.seconds.gz").write_bytes(gzip.compress(head) + inflater.unused_data)
    (folder / f"{stem}.json").write_text(json.dumps(metadata))


def explain(lab: Lab) -> None:
    *calm, stalled = record_minutes(lab)
    for name, suffix in [("plain", ""), ("compressed", ".gz")]:
        day = lab.dir / name
        day.mkdir()
        for minute in range(1440):
            copy_window(stalled if minute % 60 == 30 else calm[minute % 2], day,
                        DAY + timedelta(minutes=minute), suffix)
        first = json.loads(lab.stackctl("explain", "--json", day).stdout)["findings"][0]
        assert "Item_func_sleep" in first["summary"], "missing the stall is no speed-up"
        costs = [measure([STACKCTL, "explain", day]) for _ in range(3)]
        wall, cpu, megabytes = map(statistics.median, zip(*costs))
        size = sum(path.stat().st_size for path in day.iterdir())
        say(f"explain, a {name} day of {size / 1e6:.0f} MB: {wall:.2f} s, {cpu:.2f} s of CPU, "
            f"{megabytes:.0f} MiB")
