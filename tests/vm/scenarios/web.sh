# shellcheck shell=bash
# stackd-web.service is off by default, has no privileges, and serves what the daemon wrote.

token=0123456789abcdef

# request METHOD PATH [HEADER] leaves the whole reply in /tmp/reply.
request() {
    {
        printf '%s\r\n' "$1 $2 HTTP/1.0" 'Host: localhost' "${@:3}" '' >&3
        cat <&3 >/tmp/reply
    } 3<>/dev/tcp/127.0.0.1/7420
}

refute systemctl -q is-enabled stackd-web
trap 'systemctl stop stackd-web; rm -f /etc/stackd.token' EXIT
install -m 640 -g stackd <(echo "$token") /etc/stackd.token
profile_spinner '[web]' 'token_file = /etc/stackd.token'
await_stack spin cpu "$SPINNING"
systemctl start stackd-web

status=/proc/$(systemctl show --value -p MainPID stackd-web)/status
grep -qE '^CapBnd:\s0+$' "$status"
refute grep -qE "^Uid:\s(0|$(id -u stackd))\s" "$status"

request GET /api/targets
grep -q '^HTTP/1.. 401' /tmp/reply
request GET '/api/targets/spin/download?format=folded' "Authorization: Bearer $token"
grep -qE "$SPINNING" /tmp/reply
request POST /api/targets/spin/snapshot "Authorization: Bearer $token"
grep -q '"name":"spin"' /tmp/reply

systemctl stop stackd-web
[[ $(systemctl show --value -p Result stackd-web) == success ]]
