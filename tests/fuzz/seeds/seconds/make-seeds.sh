#!/bin/sh
# Usage: make-seeds.sh FOLDER
# Writes the plain seed as stackd would: its head and its rows are separate gzip members.
set -eu
plain=$(dirname "$0")/plain
{
    sed '/^$/q' "$plain" | gzip -n
    sed '1,/^$/d' "$plain" | gzip -n
} >"$1/members"
