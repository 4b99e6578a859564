/* Indexes kept on disk, one file for each binary. Everything here blocks. */
#pragma once

#include "binary/index.h"
#include "worker/protocol.h"

/* Past either, the entries used longest ago go. */
#define CACHE_MAX_SIZE (UINT64_C(512) << 20)
#define CACHE_MAX_ENTRIES 4096

/* Stands for a file's contents, this program's version and the index format. It does not rest on
 * the build ID, which anyone can copy. */
struct cache_key {
    uint64_t hash[2];
};

int cache_key_of(int fd, struct cache_key *key);

/* What an index was made from, besides the binary. It is out of date once a search for these links
 * finds other files. */
struct cache_origin {
    struct debug_link links[WORKER_MAX_LINKS];
    uint64_t link_count;
    uint64_t files_hash;
    uint64_t lacks_inlines;
};

/* Adds a link, and the files that were found for it, to an origin that has room. */
void cache_origin_add(struct cache_origin *origin, const struct debug_link *link,
                      const struct debug_candidates *found);

/* Fails with -ENOENT if there is no entry. A damaged one is removed, and gives -EBADMSG. */
int cache_load(const char *dir, const struct cache_key *key, struct cache_origin *origin,
               struct binary_index **index);

/* Both copy a worker's result out of its reach, and open the copy. The first also makes it the
 * entry for `key`. They fail with -EBADMSG if the result is no index. */
int cache_store(const char *dir, const struct cache_key *key, const struct cache_origin *origin,
                int output_fd, const struct worker_result *result, struct binary_index **index);
int cache_bypass(int output_fd, const struct worker_result *result, struct binary_index **index);

/* Removes entries, and nothing else, until they fit. */
void cache_trim(const char *dir, uint64_t max_size, size_t max_entries);
