# shellcheck shell=bash
# Java frames of another user's JVM, under the hardened unit.

java=(/payload/java/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xmx32m -cp /payload/java/classes)
workload java -p CPUQuota=50% "${java[@]}" Split
configure <<'CONFIG'
[target java]
unit = test-java
CONFIG
systemctl start stackd

await_stack java cpu '^java;main;[^[]*;JavaMain;.*;Split.main_\[j\];Split.round_\[j\];Split.sixty_\[i\]'
# This thread never wakes, so it is walked from outside.
await_stack java offcpu '^java;Reference Handler;[^[]*;java.lang.ref.Reference.ReferenceHandler.run_\[j\];.*futex'
windows java 'last.processes[0].jvm.spaces.eden.capacity_bytes > 0'
