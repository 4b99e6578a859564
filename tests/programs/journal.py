"""Usage: journal.py FILE. Workers take jobs from a queue, and lock FILE for each."""

import fcntl
import queue
import sys
import threading
import time

jobs = queue.Queue()


def append_entry(entry):
    with open(sys.argv[1], "a") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        print(entry, file=journal)


def work():
    while True:
        append_entry(jobs.get())


for _ in range(4):
    threading.Thread(target=work).start()
print("ready", flush=True)
while True:
    jobs.put(time.time())
    time.sleep(0.02)
