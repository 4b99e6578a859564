# shellcheck shell=bash
# What cannot work says why and is not tried again. The drop-in of stackd(8) does work.

expect_refusal() {
    refute systemctl restart stackd
    [[ $(unit_property ExecMainStatus) == "$1" ]]
    await_log "$2"
    # A restart would be pending, in the state "activating".
    systemctl is-failed stackd
    systemctl reset-failed stackd
}

configure <<<'[target nothing]'
expect_refusal 78 '20-scenario.conf:1: '

workload spin /payload/programs/spin
configure <<<$'[target spin]\nunit = test-spin'
override_unit <<<'AmbientCapabilities='
expect_refusal 1 CAP_BPF

override_unit <<'UNIT'
CapabilityBoundingSet=~CAP_SYS_ADMIN
AmbientCapabilities=~CAP_SYS_ADMIN
UNIT
configure <<<$'[target spin]\nunit = test-spin\nprofiles = cpu'
expect_refusal 1 'nothing can be profiled.*perf_event_paranoid'

configure <<<$'[target spin]\nunit = test-spin'
systemctl start stackd
await_stack spin offcpu '\[runqueue\] '
stackctl status | grep 'DEGRADED *on-CPU.*perf_event_paranoid'
systemctl stop stackd

sysctl -q kernel.perf_event_paranoid=2
systemctl start stackd
await_stack spin cpu "$SPINNING"
await_stack spin offcpu ';main;outer;inner;.*schedule_\[k\];\[runqueue\] '
