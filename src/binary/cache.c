/* An entry is an index followed by a trailer. It is written without a name and then linked, so none
 * is ever seen in part. It is not synced: the checksum finds what a power cut leaves. */
#include "binary/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "binary/index_format.h"
#include "unwind/arch.h"
#include "util/compare.h"
#include "util/failpoint.h"
#include "util/file.h"
#include "util/text.h"
#include "util/vector.h"

#define SUFFIX ".index"

enum {
    KEY_DIGITS = 32,
    NAME_SIZE = KEY_DIGITS + sizeof(SUFFIX),
    CHUNK_SIZE = 64 << 10,
    MAX_HASHED_BINARY = 256 << 10,
};

struct trailer {
    struct cache_key key;
    struct cache_origin origin;
    uint64_t checksum; /* of everything before it */
};

struct entry {
    char name[NAME_SIZE];
    uint64_t size;
    struct timespec used;
};

/* Hashes a part of `from`, and writes it to `to` unless that is -1. Reading, unlike mapping, keeps
 * it out of the daemon's resident memory. */
static int hash_and_copy(int from, uint64_t offset, uint64_t size, int to, uint64_t *hash) {
    char chunk[CHUNK_SIZE];
    for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
        size_t length = size - done < CHUNK_SIZE ? size - done : CHUNK_SIZE;
        if (pread(from, chunk, length, (off_t)(offset + done)) != (ssize_t)length)
            return -EBADMSG;
        *hash = XXH3_64bits_withSeed(chunk, length, *hash);
        int r = to < 0 ? 0 : file_write_all(to, chunk, length);
        if (r < 0)
            return r;
    }
    return 0;
}

/* The change time is the one that a file's owner cannot set. */
static uint64_t hash_identity(const struct stat *status, uint64_t seed) {
    const int64_t facts[] = {
        (int64_t)status->st_dev, (int64_t)status->st_ino, status->st_uid,
        status->st_size,         status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
        status->st_ctim.tv_sec,  status->st_ctim.tv_nsec,
    };
    return XXH3_64bits_withSeed(facts, sizeof(facts), seed);
}

/* Builds of one version can differ too. An upgrade changes the running file's change time. */
static uint64_t hash_program(void) {
    struct stat self = {0};
    stat("/proc/self/exe", &self);
    const int64_t facts[] = {INDEX_MAGIC, instruction_has_decoder, self.st_size,
                             self.st_mtim.tv_sec, self.st_mtim.tv_nsec};
    return XXH3_64bits_withSeed(facts, sizeof(facts),
                                XXH3_64bits(PACKAGE_VERSION, sizeof(PACKAGE_VERSION)));
}

int cache_key_of(int fd, struct cache_key *key) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return negative_errno();
    uint64_t program = hash_program();

    /* A copy of the vDSO is a new file at each start, so it is known by its bytes. The owner is
     * part of the key, since a user could craft bytes with the hash of another's. */
    if (status.st_nlink == 0 && status.st_size <= MAX_HASHED_BINARY) {
        uint64_t contents = program;
        int r = hash_and_copy(fd, 0, (uint64_t)status.st_size, -1, &contents);
        if (r == 0)
            *key = (struct cache_key){{contents, status.st_uid}};
        return r;
    }
    *key = (struct cache_key){{hash_identity(&status, program), hash_identity(&status, ~program)}};
    return 0;
}

void cache_origin_add(struct cache_origin *origin, const struct debug_link *link,
                      const struct debug_candidates *found) {
    origin->links[origin->link_count++] = *link;
    for (size_t i = 0; i < found->count; i++) {
        struct stat status = {0};
        fstat(found->fds[i], &status);
        origin->files_hash = hash_identity(&status, origin->files_hash + (i < found->by_build_id));
    }
}

static char *path_of(const char *dir, const struct cache_key *key) {
    return xasprintf("%s/%016" PRIx64 "%016" PRIx64 SUFFIX, dir, key->hash[0], key->hash[1]);
}

static uint64_t checksum(const struct trailer *trailer, uint64_t index_hash) {
    return XXH3_64bits_withSeed(trailer, offsetof(struct trailer, checksum), index_hash);
}

static int read_entry(int fd, const struct cache_key *key, struct trailer *trailer,
                      struct binary_index **index) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return negative_errno();
    if (status.st_uid != geteuid())
        return -ENOENT;

    uint64_t size = (uint64_t)status.st_size - sizeof(*trailer);
    uint64_t hash = 0;
    if (size > INDEX_MAX_SIZE ||
        pread(fd, trailer, sizeof(*trailer), (off_t)size) != sizeof(*trailer) ||
        hash_and_copy(fd, 0, size, -1, &hash) < 0 || trailer->checksum != checksum(trailer, hash) ||
        memcmp(&trailer->key, key, sizeof(*key)) != 0 ||
        trailer->origin.link_count > WORKER_MAX_LINKS)
        return -EBADMSG;
    return binary_index_open(fd, size, index);
}

int cache_load(const char *dir, const struct cache_key *key, struct cache_origin *origin,
               struct binary_index **index) {
    CLEANUP(freep) char *path = path_of(dir, key);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return negative_errno();

    struct trailer trailer;
    int r = read_entry(fd, key, &trailer, index);
    if (r == -EBADMSG)
        unlink(path);
    if (r < 0)
        return r;
    futimens(fd, NULL); /* for cache_trim */
    *origin = trailer.origin;
    return 0;
}

static int copy_result(int output_fd, const struct worker_result *result, int fd, uint64_t *hash) {
    if (result->size > INDEX_MAX_SIZE || result->offset > UINT32_MAX)
        return -EBADMSG;
    return hash_and_copy(output_fd, result->offset, result->size, fd, hash);
}

static int open_nameless(const char *dir) {
    int r = failpoint("cache-write");
    if (r < 0)
        return r;
    mkdir(dir, 0700); /* it may have been removed since the start */
    int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd < 0 ? negative_errno() : fd;
}

static int give_name(int fd, const char *dir, const struct cache_key *key) {
    CLEANUP(freep) char *path = path_of(dir, key);
    CLEANUP(freep) char *handle = xasprintf("/proc/self/fd/%d", fd);
    unlink(path);
    if (linkat(AT_FDCWD, handle, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0 && errno != EEXIST)
        return negative_errno();
    return 0;
}

int cache_store(const char *dir, const struct cache_key *key, const struct cache_origin *origin,
                int output_fd, const struct worker_result *result, struct binary_index **index) {
    CLEANUP(closep) int fd = open_nameless(dir);
    if (fd < 0)
        return fd;
    uint64_t hash = 0;
    int r = copy_result(output_fd, result, fd, &hash);
    if (r < 0)
        return r;

    struct trailer trailer = {.key = *key, .origin = *origin};
    trailer.checksum = checksum(&trailer, hash);
    CLEANUP(binary_index_freep) struct binary_index *opened = NULL;
    r = file_write_all(fd, &trailer, sizeof(trailer));
    if (r == 0)
        r = binary_index_open(fd, result->size, &opened);
    if (r == 0)
        r = give_name(fd, dir, key);
    if (r == 0)
        *index = TAKE(opened);
    return r;
}

int cache_bypass(int output_fd, const struct worker_result *result, struct binary_index **index) {
    CLEANUP(closep) int fd = memfd_create("stackd-index", MFD_CLOEXEC);
    if (fd < 0)
        return negative_errno();
    uint64_t hash = 0;
    int r = copy_result(output_fd, result, fd, &hash);
    return r < 0 ? r : binary_index_open(fd, result->size, index);
}

static int newest_first(const void *left, const void *right) {
    const struct timespec *a = &((const struct entry *)left)->used;
    const struct timespec *b = &((const struct entry *)right)->used;
    return a->tv_sec != b->tv_sec ? COMPARE(b->tv_sec, a->tv_sec) : COMPARE(b->tv_nsec, a->tv_nsec);
}

static bool is_entry_name(const char *name) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && text_equal(name + KEY_DIGITS, SUFFIX);
}

void cache_trim(const char *dir, uint64_t max_size, size_t max_entries) {
    CLEANUP(closedirp) DIR *listing = opendir(dir);
    VECTOR(struct entry) entries = {0};
    for (struct dirent *found; listing && (found = readdir(listing));) {
        struct stat status;
        if (!is_entry_name(found->d_name) ||
            fstatat(dirfd(listing), found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct entry entry = {.size = (uint64_t)status.st_size, .used = status.st_mtim};
        memcpy(entry.name, found->d_name, NAME_SIZE);
        VECTOR_PUSH(&entries, entry);
    }
    if (entries.count == 0)
        return;

    qsort(entries.items, entries.count, sizeof(struct entry), newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < entries.count; i++) {
        total += entries.items[i].size;
        if (total > max_size || i >= max_entries)
            unlinkat(dirfd(listing), entries.items[i].name, 0);
    }
    VECTOR_CLEAR(&entries);
}
