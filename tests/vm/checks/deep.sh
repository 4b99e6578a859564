# shellcheck shell=bash
# A wait's stack that takes too long to walk in the switch is finished just after it.

workload programs/strain 200 0 100000 < <(workload sleep 1d)
profile deep
await_stack deep offcpu \
    ';_start;[^[]*;main;(descend;){200}toil;usleep;.*;do_nanosleep_\[k\];schedule_\[k\];\[sleep\] '
