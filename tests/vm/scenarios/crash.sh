# shellcheck shell=bash
# The daemon feeds the watchdog, and systemd brings it back after kill -9.

override_unit <<<'WatchdogSec=30s'
profile_spinner
await_stack spin cpu "$SPINNING"
[[ $(unit_property StatusText) ]]

pinged_since() {
    [[ $(unit_property WatchdogTimestampMonotonic) != "$1" ]]
}
eventually pinged_since "$(unit_property WatchdogTimestampMonotonic)"

systemctl kill -s KILL stackd
await_new_stack spin cpu "$SPINNING"
[[ $(unit_property NRestarts) == 1 ]]
