/* Makes room by compressing the oldest windows, a bounded amount at a time. */
#pragma once

#include "store/archive.h"

enum compress_outcome {
    COMPRESS_DONE,    /* all fits, or nothing is left to compress */
    COMPRESS_PAUSED,  /* there is more to do */
    COMPRESS_NO_ROOM, /* something must be deleted before it can go on */
};

/* The work goes on until both are used up. */
struct compress_allowance {
    uint64_t bytes;
    uint64_t deadline; /* on the monotonic clock */
};

struct compress_report {
    size_t compressed; /* windows */
    int result;        /* of the last window that had to be left as it is */
    struct error error;
};

/* Stops once the archive fits in `budget`. Adds to `report`. */
enum compress_outcome compress_oldest(struct archive *archive, uint64_t budget,
                                      struct compress_allowance allowance,
                                      struct compress_report *report);

/* Finds out how well a folder's plain windows would compress, if they have doubled since it last
 * did. */
void compress_sample(const struct archive *archive, struct inventory *folder);
