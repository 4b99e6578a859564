#!/bin/sh
# Usage: make-seeds.sh FOLDER
set -eu
sample=$(realpath "$(dirname "$0")/sample.S")
cd "$1"

link() {
    gcc -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,noexecstack,--build-id=none "$sample" "$@"
}
link -static -Wl,--eh-frame-hdr -o eh-frame
link -static -s -DDEBUG_FRAME -o stripped
link -static -DDEBUG_FRAME -o debug-frame
objcopy --compress-debug-sections debug-frame compressed

# Without section headers: e_shoff is 0, and so are e_shnum and e_shstrndx.
cp eh-frame headless
dd if=/dev/zero of=headless bs=1 seek=40 count=8 conv=notrunc status=none
dd if=/dev/zero of=headless bs=1 seek=60 count=4 conv=notrunc status=none
