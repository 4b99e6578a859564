/* For each object that it loads, libbpf reads all the kernel's types, and goes through them once
 * for every type that the object uses. That takes longer than the verifier does. So they are read
 * once here, and each load is given just its own. Safe on any thread. */
#pragma once

#include <bpf/btf.h>

/* Writes as BTF the kernel's types that have the names of those in `wanted`. */
int kernel_types_write(const struct btf *wanted, int fd);

/* Gives back the memory, until they are next needed. Never call it during a load. */
void kernel_types_release(void);
