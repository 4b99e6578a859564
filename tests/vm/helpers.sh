# shellcheck shell=bash
# What scenarios are written with.

# shellcheck source=assertions.sh
. assertions.sh

# Writes standard input as the configuration, on top of one-second windows.
configure() {
    printf '[stackd]\ninterval = 1s\n' >/etc/stackd.conf.d/10-defaults.conf
    cat >/etc/stackd.conf.d/20-scenario.conf
}

# Adds standard input to the [Service] section of the daemon's unit.
override_unit() {
    mkdir -p /etc/systemd/system/stackd.service.d
    { echo '[Service]'; cat; } >/etc/systemd/system/stackd.service.d/override.conf
    systemctl daemon-reload
}

# workload NAME [SYSTEMD-RUN OPTION...] COMMAND... runs as test-NAME.service, as a user of its own
# with a private /tmp. The quota leaves most of the emulator to the daemon.
workload() {
    systemd-run -q --unit "test-$1" -p DynamicUser=yes -p CPUQuota=10% -p Type=exec "${@:2}"
}

# Starts a spinner and the daemon, which has it as the target "spin". Arguments are more settings.
profile_spinner() {
    workload spin /payload/programs/spin
    printf '%s\n' '[target spin]' 'unit = test-spin' "$@" | configure
    systemctl start stackd
}

# windows TARGET JQ-FILTER runs the filter on the metadata of all windows, oldest first.
windows() {
    jq -ers "sort_by(.start) | $2" "/var/lib/stackd/$1"/*.json
}

# gaps TARGET prints how many windows do not start where the one before ended.
gaps() {
    # shellcheck disable=SC2016 # a jq variable
    windows "$1" '[range(1; length) as $i | select(.[$i].start != .[$i - 1].end)] | length'
}

# await_log REGEX waits for the daemon to log it in this scenario.
await_log() {
    eventually logged "$1" || fail "the daemon did not log $1"
}

logged() {
    journalctl -q -u stackd --since "@$SCENARIO_START" --grep "$1"
}

unit_property() {
    systemctl show --value -p "$1" stackd
}
