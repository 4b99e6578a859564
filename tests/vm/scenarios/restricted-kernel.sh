# shellcheck shell=bash
# On a kernel that hides its symbols and limits the sample rate, the daemon goes on with less.

sysctl -q kernel.kptr_restrict=2 kernel.perf_event_max_sample_rate=50
profile_spinner 'frequency = 99'

await_stack spin cpu "$SPINNING"
await_stack spin offcpu ';main;outer;inner;.*\[runqueue\] '
await_log kptr_restrict
await_log perf_event_max_sample_rate
windows spin 'all(.frequency <= 50)'

# The kernel also lowers the limit by itself, when sampling takes too long.
sysctl -q kernel.perf_event_max_sample_rate=20
eventually windows spin 'last.frequency <= 20'
await_new_stack spin cpu "$SPINNING"
