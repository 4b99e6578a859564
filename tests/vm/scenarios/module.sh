# shellcheck shell=bash
# Frames in a kernel module have names, though it was loaded after the daemon read the symbols.

configure <<<$'[target disk]\nunit = test-disk'
systemctl start stackd
workload disk -p DynamicUser=no sh -c \
    'while :; do dd if=/dev/ram0 of=/dev/null bs=1M iflag=direct 2>/dev/null || sleep 0.2; done'
await_stack disk offcpu '_\[k\]'

modprobe brd rd_nr=1 rd_size=1048576
await_stack disk cpu ';submit_bio[^;]*_\[k\];.*;brd_[a-z_]*_\[k\]'
