# shellcheck shell=bash
# Interpreted, compiled and inlined Java frames, on and off the CPU.

echo '40000 50000' >/sys/fs/cgroup/workloads/cpu.max
workload "${JAVA[@]}" Split
profile java
await_java_stacks java
