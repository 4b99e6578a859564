/* The readings that come from /proc. None of these files waits for a process's mmap_lock. */
#pragma once

#include "config/config.h"
#include "util/table.h"

/* Set the first two, and zero the rest. */
struct proc_reader {
    enum reading_kind reading;
    bool with_children; /* CPU time includes that of children that came and went unseen */

    /* A rate is the difference from the last reading. */
    uint64_t last_time; /* on CLOCK_BOOTTIME; 0 before the first */
    uint64_t last_stall;
    struct table last_processes;
};

/* Blocks. Fails with -EAGAIN the first time that a rate is read. */
int proc_reader_read(struct proc_reader *reader, const pid_list *pids, double *value);
void proc_reader_clear(struct proc_reader *reader);
