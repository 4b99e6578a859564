/* One pass of the store's disk work: write what waits, enforce the limits, take stock.
 *
 * The loop fills one in and hands it to a pool thread, which owns all of it until it is done. */
#pragma once

#include "store/archive.h"
#include "store/backlog.h"
#include "store/compress_oldest.h"
#include "store/store.h"

struct write_pass {
    struct policy policy;
    struct archive *archive;
    struct archive *next_archive; /* if set, takes the place of `archive` */
    struct backlog windows;       /* afterwards, those that could not be written */

    int write_result;
    struct error write_error;
    int delete_result;
    struct error delete_error;
    struct compress_report compression;
    bool is_unfinished; /* more is to be compressed, from the archive's `rest_until` */
    uint64_t used;
    uint64_t budget;
    /* In the order of policy.targets. The last window and the counts of writes are this pass's. */
    struct store_target_status targets[CONFIG_MAX_TARGETS];
};

void write_pass_run(struct write_pass *pass);
