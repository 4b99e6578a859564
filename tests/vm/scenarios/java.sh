# shellcheck shell=bash
# Java frames of another user's JVM, under the hardened unit.

workload java -p CPUQuota=50% "${JAVA[@]}" Split
configure <<'CONFIG'
[target java]
unit = test-java
CONFIG
systemctl start stackd

await_java_stacks java
windows java 'last.processes[0].jvm.spaces.eden.capacity_bytes > 0'
