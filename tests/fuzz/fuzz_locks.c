#include <string.h>

#include "locks/lock_wait.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_call(const uint8_t *data, size_t size) {
    struct sighting thread = {.pid = 1, .tid = 1};
    if (size > 0)
        memcpy(&thread.call, data, size < sizeof(thread.call) ? size : sizeof(thread.call));
    struct lock_wait wait;
    bool waits = lock_wait_read(lock_readers, &thread, true, &wait);
    bool may_wait = waits || futex_is_unread(&thread);
    if (waits != (wait.kind != NULL) || may_wait != lock_wait_is_suspected(&thread) ||
        wait.inner_owner > 1 << 22 || (wait.knows_range && wait.request.start > wait.request.end))
        abort();
}

static void read_as_text(const uint8_t *data, size_t size) {
    CLEANUP(freep) char *text = xstrndup(size ? (const char *)data : "", size);
    file_lock_list locks = {0};
    file_locks_parse(text, &locks);
    VECTOR_FOREACH (lock, &locks)
        if (lock->start > lock->end || lock->pid > INT32_MAX)
            abort();
    VECTOR_CLEAR(&locks);
}

/* The input is both a thread's call with the memory around its lock, and /proc/locks. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as_call(data, size);
    read_as_text(data, size);
    return 0;
}
