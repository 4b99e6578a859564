# shellcheck shell=bash
# Growth, large mappings and the heap of another user's service, under the hardened unit.

mkfifo -m 666 /run/steps
exec 3<>/run/steps
workload memory -p CPUQuota= -p StandardInput=file:/run/steps stackctl run --heap -- \
    /payload/programs/memory
configure <<'CONFIG'
[target memory]
unit = test-memory
profiles = memory, heap
large_alloc = 64M
CONFIG
systemctl start stackd

await_memory_stacks memory
echo release >&3
heap_is_empty() {
    windows memory 'last | .profiles.heap.total == 0'
}
eventually heap_is_empty
rm /run/steps
