#!/bin/sh
# Usage: make-seeds.sh FOLDER
# Small binaries that between them have each kind of section that names come from.
set -eu
sample=$(realpath "$(dirname "$0")/../../../unit/samples/marked.c")
small="-O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,--build-id"
cd "$1"

# shellcheck disable=SC2086 # several flags
{
    gcc $small -gdwarf-5 -fcf-protection -Wl,-z,ibtplt "$sample" -o c
    gcc $small -g -gz "$sample" -o compressed
    g++ $small -gdwarf-4 -xc++ - -o c++ <<'END'
void elsewhere();
namespace a { namespace { struct B { static void c() { [] { elsewhere(); }(); } }; } }
template <class T> inline void d(T) { a::B::c(); }
void e() { d(1); elsewhere(); }
END
}
xz -0 -k -f c
objcopy --strip-all --add-section .gnu_debugdata=c.xz --add-gnu-debuglink=c c stripped
rm c.xz

# Without section headers names come from the dynamic segment, and its hash table counts them.
echo 'V1 { global: *; };' >versions
for style in gnu sysv; do
    # shellcheck disable=SC2086 # several flags
    gcc $small -s -Wl,--hash-style=$style,--version-script=versions "$sample" -o $style
    dd if=/dev/zero of=$style bs=1 seek=40 count=8 conv=notrunc status=none
    dd if=/dev/zero of=$style bs=1 seek=60 count=4 conv=notrunc status=none
done
rm versions
