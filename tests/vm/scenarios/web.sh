# shellcheck shell=bash
# stackd-web and stackd-push are off by default, have no privileges, and pass on the daemon's work.

token=0123456789abcdef

# request METHOD PATH [HEADER] leaves the whole reply in /tmp/reply.
request() {
    {
        printf '%s\r\n' "$1 $2 HTTP/1.0" 'Host: localhost' "${@:3}" '' >&3
        cat <&3 >/tmp/reply
    } 3<>/dev/tcp/127.0.0.1/7420
}

# Answers one request on standard input with 200, and keeps its head.
take_upload() {
    local line length
    while read -r line && [[ $line != $'\r' ]]; do
        echo "$line" >>/tmp/uploads
        [[ $line != Content-Length:* ]] || length=${line//[^0-9]/}
    done
    head -c "$length" >/dev/null
    printf '%s\r\n' 'HTTP/1.0 200 OK' 'Content-Length: 0' ''
}

units=(stackd-web stackd-push)
refute systemctl -q is-enabled "${units[@]}"
trap 'systemctl stop "${units[@]}"; rm -f /etc/stackd.{token,push}' EXIT
install -m 640 -g stackd <(echo "token = $token") /etc/stackd.push
install -m 640 -g stackd <(echo "$token") /etc/stackd.token
profile_spinner '[web]' 'token_file = /etc/stackd.token' \
    '[push]' 'url = http://127.0.0.1:4040' 'credentials_file = /etc/stackd.push'
{ declare -f take_upload; echo take_upload; } >/tmp/pyroscope.sh
systemd-run -q --unit test-pyroscope \
    systemd-socket-activate --accept --inetd -l 127.0.0.1:4040 bash /tmp/pyroscope.sh
await_stack spin cpu "$SPINNING"
systemctl start "${units[@]}"

for unit in "${units[@]}"; do
    status=/proc/$(systemctl show --value -p MainPID "$unit")/status
    grep -qE '^CapBnd:\s0+$' "$status"
    refute grep -qE "^Uid:\s(0|$(id -u stackd))\s" "$status"
done

# as UNIT COMMAND runs stackctl with the credentials of the unit's process.
as() {
    local pid
    pid=$(systemctl show --value -p MainPID "$1")
    setpriv --reuid "$(stat -c %u "/proc/$pid/task")" --regid "$(stat -c %g "/proc/$pid/task")" \
        --groups "$(sed -n 's/^Groups:\s*//p' "/proc/$pid/status" | xargs | tr ' ' ,)" \
        stackctl "$2" &>/tmp/answer
}

as stackd-web status
refute as stackd-web reload
grep -q 'reload needs root' /tmp/answer
refute as stackd-push status
grep -q 'never to the group stackd-files' /tmp/answer

request GET /api/targets
grep -q '^HTTP/1.. 401' /tmp/reply
request GET '/api/targets/spin/download?format=folded' "Authorization: Bearer $token"
grep -qE "$SPINNING" /tmp/reply
request POST /api/targets/spin/snapshot "Authorization: Bearer $token"
grep -q '"name":"spin"' /tmp/reply
request GET '/targets/spin/debug/pprof/wall?seconds=0.3' "Authorization: Bearer $token"
grep -aq '^HTTP/1.. 200' /tmp/reply

eventually grep -q 'cpu.folded$' /var/lib/stackd-push/spin.sent
grep -q '^POST /ingest?.*name=spin%7B' /tmp/uploads
grep -q "^Authorization: Bearer $token" /tmp/uploads

systemctl stop "${units[@]}"
for unit in "${units[@]}"; do
    [[ $(systemctl show --value -p Result "$unit") == success ]]
done
