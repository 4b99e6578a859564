#include "web/address_book.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "util/alloc.h"
#include "util/table.h"

enum {
    ENTRY_OVERHEAD = 64
};

/* Every name has two addresses. The top bit stays clear: pprof drops such frames as the kernel's.
 */
#define KEY_MASK UINT64_C(0x7ffffffffffffffe)

/* Two generations. When the recent one is full, it replaces the older one. */
struct address_book {
    pthread_mutex_t lock;
    struct table recent;
    struct table older;
    size_t recent_bytes;
    size_t most_bytes;
};

struct address_book *address_book_new(size_t most_bytes) {
    struct address_book *book = NEW(struct address_book);
    *book = (struct address_book){PTHREAD_MUTEX_INITIALIZER, .most_bytes = most_bytes};
    return book;
}

void address_book_free(struct address_book *book) {
    if (!book)
        return;
    table_clear(&book->recent, free);
    table_clear(&book->older, free);
    free(book);
}

static void remember(struct address_book *book, uint64_t key, const char *name) {
    if (book->recent_bytes >= book->most_bytes / 2) {
        table_clear(&book->older, free);
        book->older = book->recent;
        book->recent = (struct table){0};
        book->recent_bytes = 0;
    }
    table_put(&book->recent, key, xstrdup(name));
    book->recent_bytes += strlen(name) + ENTRY_OVERHEAD;
}

uint64_t address_book_add(struct address_book *book, const char *name) {
    uint64_t key = XXH3_64bits(name, strlen(name)) & KEY_MASK;
    pthread_mutex_lock(&book->lock);
    if (!table_get(&book->recent, key))
        remember(book, key, name);
    pthread_mutex_unlock(&book->lock);
    return key + 1;
}

char *address_book_find(struct address_book *book, uint64_t address) {
    uint64_t key = address & ~UINT64_C(1);
    pthread_mutex_lock(&book->lock);
    const char *name = table_get(&book->recent, key) ?: table_get(&book->older, key);
    char *copy = name ? xstrdup(name) : NULL;
    pthread_mutex_unlock(&book->lock);
    return copy;
}
