# shellcheck shell=bash
# The doctor finds nothing missing, and so no fallback in use.

profile doctor
stackctl doctor | tee /tmp/doctor
grep -q '^ok ' /tmp/doctor
refute grep -vE '^(ok |This host can profile|$)' /tmp/doctor
