# shellcheck shell=bash
# A snapshot has the whole stacks of sleeping, blocked and running threads.

workload programs/trouble 'park 5' 'block 1' 'deadlock 2' 'spin 1' < <(workload sleep 1d)
profile threads
await_whole_snapshot threads
