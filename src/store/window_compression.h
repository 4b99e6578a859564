/* Replaces a stored window's plain profiles with gzipped ones.
 *
 * The gzipped files appear beside the plain ones, then one rename swaps the metadata, then the
 * plain ones go. So at any moment, and after a power cut, the metadata lists whole files. */
#pragma once

#include "store/name.h"
#include "util/base.h"

/* A file no larger than a disk block cannot take less space. */
#define SMALLEST_FOOTPRINT 4096

struct window_compression;

/* Fails with -ENODATA if there is nothing to gain. Keeps its own descriptor of the folder. */
int window_compression_new(int folder_fd, struct window_stem stem,
                           struct window_compression **compression);
/* Unless it was committed, leaves the window as it was. */
void window_compression_free(struct window_compression *compression);
DEFINE_CLEANUP(struct window_compression, window_compression_free)

/* Whether it is the work on that window, and nobody has deleted or replaced the window since. */
bool window_compression_is_of(const struct window_compression *compression, int folder_fd,
                              struct window_stem stem);
/* Compresses a little more, and says how many bytes that was. Returns 1 once all is ready. */
int window_compression_step(struct window_compression *compression, uint64_t *bytes);
/* Says how much disk space was freed. Fails with -ENODATA if none would be. */
int window_compression_commit(struct window_compression *compression, uint64_t *saved);

/* How much space compressing the window would free, going by the start of each file. */
uint64_t window_compression_estimate(int folder_fd, struct window_stem stem);

/* After a kill a profile may be there in both forms. Removes the one that is not listed. */
void window_compression_tidy(int folder_fd, struct window_file file);
