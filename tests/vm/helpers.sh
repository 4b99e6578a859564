# shellcheck shell=bash
# What scenarios are written with. A scenario is a bash script that fails at its first failed
# command. Emulation distorts time, so scenarios assert which stacks appear, never how often.

trap 'echo "${BASH_SOURCE[0]-}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

fail() {
    echo "${BASH_SOURCE[-1]-}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

# `! COMMAND` would not end a script under `set -e`.
refute() {
    if "$@"; then fail "should have failed: $*"; fi
}

# Waits until a command succeeds. Returns 1 if it never does.
eventually() {
    local deadline=$((SECONDS + 90))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || return 1
        sleep 0.5
    done
}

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

# The spinner's whole stack.
# shellcheck disable=SC2034 # for the scenarios
SPINNING='^spin;spin;_start;.*;main;outer;inner '

# stacks TARGET KIND prints the folded lines of every window so far.
stacks() {
    cat "/var/lib/stackd/$1"/*".$2.folded"
}

has_stack() {
    grep -qsE "$3" "/var/lib/stackd/$1"/*".$2.folded"
}

heaviest() {
    awk '{ weight = $NF; $NF = ""; sum[$0] += weight } END { for (s in sum) print sum[s], s }' |
        sort -rn | sed -n 1,20p
}

# await_stack TARGET KIND REGEX
await_stack() {
    eventually has_stack "$@" && return
    stacks "$1" "$2" | heaviest >&2
    fail "no $2 stack of $1 matches $3"
}

# windows TARGET JQ-FILTER runs the filter on the metadata of all windows, oldest first.
windows() {
    jq -ers "sort_by(.start) | $2" "/var/lib/stackd/$1"/*.json
}

# await_new_stack TARGET KIND REGEX waits for the stack in a window that has not begun yet.
await_new_stack() {
    local now
    now=$(date -u +%Y%m%dT%H%M%SZ)
    eventually has_stack_after "$now" "$@" || fail "no $2 stack of $1 after $now matches $3"
}

has_stack_after() {
    local file
    for file in "/var/lib/stackd/$2"/*".$3.folded"; do
        [[ ${file##*/} > $1~ ]] && grep -qE "$4" "$file" && return
    done
    return 1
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
