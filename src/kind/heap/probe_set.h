/* Uprobes that come and go together: those of one copy of libstackd-heap.so, for all who load it,
 * or those on the allocator of one process. */
#pragma once

#include "kind/heap/heap_programs.h"
#include "naming/binary_registry.h"
#include "symbols/probe_site.h"
#include "util/vector.h"

#define PROBE_EVERY_PROCESS (-1)

struct probed_file {
    int fd;
    uint32_t binary;
    struct binary_key key; /* unlike the id, it outlasts an eviction */
    VECTOR(struct probe_site) sites;
};

struct probe_set {
    pid_t pid; /* or PROBE_EVERY_PROCESS */
    char *name;
    VECTOR(struct probed_file) files;
    bool has_sites;

    unsigned rate; /* 0 while detached */
    struct bpf_link *sample_link;
    VECTOR(struct bpf_link *) links;
};

/* Detaches, which can block. */
void probe_set_clear(struct probe_set *set);

/* Has the registry read the file, and keeps it open. */
void probe_set_add_file(struct probe_set *set, struct binary_registry *registry,
                        struct mapped_file *file);

/* Returns -EAGAIN until all files have been read. Other failures are for good. */
int probe_set_find_sites(struct probe_set *set, struct binary_registry *registry,
                         struct error *error);

/* Attaches for a rate of contract.h, or detaches for 0. Waits for the mmap_lock of each process
 * that maps the files. */
int probe_set_apply(struct probe_set *set, const struct heap_programs *programs, unsigned rate,
                    struct error *error);

/* Whether its first file has been written to, so that the probes are no longer where they belong.
 * Can block. */
bool probe_set_is_stale(const struct probe_set *set);
