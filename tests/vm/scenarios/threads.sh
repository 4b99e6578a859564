# shellcheck shell=bash
# Thread snapshots and an incident of another user's service, under the hardened unit.

workload trouble /payload/programs/trouble 'park 5' 'block 1' 'deadlock 2' 'spin 1'
configure <<'CONFIG'
[target t]
unit = test-trouble
interval = 1h

[trigger pile-up]
target = t
when = waiting(^park$) > 5
for = 0
capture = 1s
frequency = 49
CONFIG
systemctl start stackd

await_whole_snapshot t

eventually compgen -G '/var/lib/stackd/t/incidents/*-pile-up' || fail 'no incident'
incident=$(echo /var/lib/stackd/t/incidents/*-pile-up)
grep '^5 threads, sleep' "$incident/threads-end.txt"
grep '^open files: [1-9]' "$incident/counters-end.txt"
refute grep -B1 unavailable "$incident/counters-end.txt"
setpriv --reuid nobody --regid nogroup --groups stackd \
    stackctl top "$incident" --type offcpu --focus '^deadlock$' >/dev/null
