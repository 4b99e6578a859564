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

# Under emulation the daemon can be ready before its tables and probes are.
allocations_are_seen() {
    printf '%s\n' family release >&3
    has_stack memory alloc ';_start;.*;main;family;by_replaced '
}
eventually allocations_are_seen
printf '%s\n' large family populate huge_pages >&3

await_stack memory memory ';main;huge_pages;'
await_stack memory memory ';main;populate;'
refute has_stack memory memory munmap

await_log 'large allocation of 110.* remap_by_110 < large < main'
await_stack memory large ';main;large;map_100;.* 104857600$'
await_stack memory large ';main;large;break_by_120;.* 125829120$'
await_stack memory large ';main;large;commit_130;.* 136314880$'
refute has_stack memory large nothing_large

await_new_stack memory heap '^memory;memory;_start;.*;main;family;by_calloc 33554432$'
echo release >&3
heap_is_empty() {
    windows memory 'last | .profiles.heap.total == 0'
}
eventually heap_is_empty
rm /run/steps
