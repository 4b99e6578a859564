#!/bin/sh
# Writes calls, as struct thread_call has them, into the folder $1.
exec python3 - "$1" <<'PYTHON'
import struct
import sys

for name, number, arguments, words in [
    ("mutex", 202, [64, 128, 2, 0], [2, 0, 7, 1]),
    ("robust", 202, [64, 0, 0x80000007, 0], [0x80000007, 1, 7, 1, 144]),
    ("rwlock", 202, [64, 137, 3, 0], [3, 1, 0, 0, 7]),
    ("refused", 202, [8, 393, 0, 0], [7, 1, 7, 1, 32]),
    ("fcntl", 72, [3, 7, 64, 0], [1, 0, 20, 0, 10]),
]:
    memory = ([11, 0] + words + [0] * 20)[:20]
    with open(f"{sys.argv[1]}/{name}", "wb") as seed:
        seed.write(struct.pack("<QQIi7Q20I", 1, 1, 9, number, *arguments, 0, 0, 64, *memory))
PYTHON
