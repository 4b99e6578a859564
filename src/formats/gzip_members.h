/* Inflates a gzip file a whole member at a time, which is three times as fast as zlib's stream.
 *
 * Only for what is small and sound. At any other member it gives up, and leaves the file's offset
 * there for zlib, which also has the words for what is wrong. */
#pragma once

#include <sys/types.h>

struct gzip_members;

/* NULL unless `fd` is at the start of a small, regular, gzipped file. `fd` stays the caller's. */
struct gzip_members *gzip_members_new(int fd);
void gzip_members_free(struct gzip_members *members);

/* The room that the next member may need. 0 if there is none. */
size_t gzip_members_room(const struct gzip_members *members);
/* Inflates the next member into that much room. Returns its size, or a negative errno. */
ssize_t gzip_members_next(struct gzip_members *members, char *text);
