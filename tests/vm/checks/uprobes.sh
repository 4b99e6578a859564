# shellcheck shell=bash
# The heap of a process that lacks the library, through probes on its allocator.

mkfifo /run/allocations
exec 3<>/run/allocations
workload programs/memory <&3 >/tmp/steps
process=$!
eventually grep -q ready /tmp/steps

stackctl record -p $process --profiles heap -d 1h -o /var/lib/stackd/uprobes 2>/tmp/record &
record=$!
trap 'kill $record 2>/dev/null || true; cat /tmp/record' EXIT
has_ended_or_set_probes() {
    [[ ! -d /proc/$record ]] || grep -q 'the uprobes are set' /tmp/record
}
eventually has_ended_or_set_probes
note_programs $record
echo family >&3
eventually grep -q 'done family' /tmp/steps
kill -INT $record
wait $record

has_stack uprobes heap '^memory;memory;_start;.*;main;family;by_calloc 33554432$'
