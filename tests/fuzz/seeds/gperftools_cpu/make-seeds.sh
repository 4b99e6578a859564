#!/bin/bash
# Usage: make-seeds.sh FOLDER
# Writes a small CPU profile with 64-bit words, and one with 32-bit words.
set -euo pipefail

for size in 8 4; do
    for word in 0 3 0 100 0 5 2 16 32 1 1 48 0 1 0; do
        printf '%b' "\\x$(printf %02x "$word")"
        head -c $((size - 1)) /dev/zero
    done >"$1/words-$size"
    echo "00000000-00000028 r-xp 00000000 08:01 1 /bin/server" >>"$1/words-$size"
done
