#!/bin/bash
# Usage: index_startup.sh BUILD_DIR [PROGRAM]
# Indexes a program and its libraries, cold and then cached, beside binutils reading the same
# symbols and unwind data.
set -euo pipefail

program=${2:-/usr/sbin/mariadbd}
mapfile -t files < <(echo "$program" && ldd "$program" | grep -o '/[^ ]*')
cache=$(mktemp -d)
trap 'rm -r "$cache"' EXIT

for start in cold cached; do
    echo "$start: $("$1/tests/bench/index_files" "$cache" "${files[@]}" | paste -sd,)"
done
echo "${#files[@]} files, $(du -sk "$cache" | cut -f1) KiB of indexes"
TIMEFORMAT='nm and readelf: %U s user, %S s system'
time { nm -DC "${files[@]}" && readelf -wN -wF "${files[@]}"; } >/dev/null
