# shellcheck shell=bash
# Debian's MariaDB under its own unit: whole stacks of a busy query and of one that waits for a lock.

# The unit would otherwise check and upgrade every table after the start.
mkdir -p /run/systemd/system/mariadb.service.d
printf '%s\n' '[Service]' 'ExecStartPost=' >/run/systemd/system/mariadb.service.d/quick.conf
systemctl daemon-reload
trap 'systemctl kill -s KILL mariadb; systemctl stop mariadb' EXIT
systemctl start mariadb
configure <<<$'[target db]\nunit = mariadb'
systemctl start stackd

query() {
    workload "$1" -p DynamicUser=no mariadb -e "$2"
}
is_locked() {
    [[ $(mariadb -Ne "SELECT IS_FREE_LOCK('door')") == 0 ]]
}
connection='^mariadbd;[^;]*;[^[]*;handle_one_connection;.*;do_command;dispatch_command;mysql_parse'

query holder "SELECT GET_LOCK('door', 0); SELECT SLEEP(3600)"
eventually is_locked
query waiter "SELECT GET_LOCK('door', 3600)"
await_stack db offcpu \
    "$connection;.*;Item_func_get_lock::val_int;.*MDL_wait::timed_wait;.*futex_wait.*\[sleep\] "

query busy "SELECT BENCHMARK(1e12, MD5('stackd'))"
await_stack db cpu "$connection;.*;Item_func_benchmark::val_int;.*Item_func_md5::val_str_ascii"

server=$(systemctl show --value -p MainPID mariadb)
eventually windows db "length > 1 and (last.processes | any(.pid == $server))"
[[ $(gaps db) == 0 ]]
stackctl top db -n 0 --focus benchmark | grep Item_func_md5
