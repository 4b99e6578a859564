# shellcheck shell=bash
# Growth, large mappings and the heap, beside the other kinds.

echo max >/sys/fs/cgroup/workloads/cpu.max
mkfifo /run/steps
exec 3<>/run/steps
workload stackctl run --heap -- programs/memory <&3
profile memory 'profiles = cpu, offcpu, wakers, memory, heap' 'large_alloc = 64M'
allow_log 'large allocation of'
await_memory_stacks memory
