#include "store/inventory.h"

#include <sys/param.h>

#include "store/folder.h"
#include "store/metadata.h"
#include "store/window_compression.h"
#include "store/writer.h"
#include "util/failpoint.h"
#include "util/text.h"

enum {
    KIBIBYTE = 1024,
    MAX_KIBIBYTES = INT32_MAX,
};

struct inventory *inventory_new(const char *name) {
    struct inventory *inventory = NEW(struct inventory);
    inventory->name = xstrdup(name);
    return inventory;
}

void inventory_free(struct inventory *inventory) {
    if (!inventory)
        return;
    VECTOR_CLEAR(&inventory->windows);
    incidents_clear(&inventory->incidents);
    free(inventory->name);
    free(inventory);
}

static int compare_windows(const void *a, const void *b) {
    return window_stem_compare(stored_window_stem(a), stored_window_stem(b));
}

static void add_bytes(struct inventory *inventory, struct stored_window *window, uint64_t bytes) {
    uint64_t room = MAX_KIBIBYTES - window->kibibytes;
    uint64_t kibibytes = (bytes + KIBIBYTE - 1) / KIBIBYTE;
    kibibytes = kibibytes < room ? kibibytes : room;
    window->kibibytes += (uint32_t)kibibytes;
    inventory->bytes += kibibytes * KIBIBYTE;
    inventory->plain_bytes += window->is_plain ? kibibytes * KIBIBYTE : 0;
}

static void mark_plain(struct inventory *inventory, struct stored_window *window) {
    inventory->plain_bytes += window->is_plain ? 0 : stored_window_bytes(window);
    window->is_plain = true;
}

void inventory_add(struct inventory *inventory, struct window_stem stem, uint64_t bytes,
                   bool is_plain) {
    struct stored_window window = {
        .second = stem.second, .sequence = stem.sequence, .is_plain = is_plain};
    add_bytes(inventory, &window, bytes);
    VECTOR_PUSH(&inventory->windows, window);

    /* It is the newest, unless the clock was set back. */
    struct stored_window *at = &inventory->windows.items[inventory->windows.count - 1];
    for (; at > inventory_oldest(inventory) && compare_windows(at - 1, &window) > 0; at--)
        *at = at[-1];
    *at = window;
    inventory->settled = MIN(inventory->settled, (size_t)(at - inventory_oldest(inventory)));
}

int inventory_delete_oldest(struct inventory *inventory, int folder_fd) {
    const struct stored_window *oldest = inventory_oldest(inventory);
    int r = window_delete(folder_fd, stored_window_stem(oldest));
    if (r < 0)
        return r;
    inventory->bytes -= stored_window_bytes(oldest);
    inventory->plain_bytes -= oldest->is_plain ? stored_window_bytes(oldest) : 0;
    inventory->settled -= inventory->settled > 0;
    inventory->first++;

    size_t left = inventory_count(inventory);
    if (inventory->first > left / 8) {
        memmove(inventory->windows.items, oldest + 1, left * sizeof(*oldest));
        inventory->windows.count = left;
        inventory->first = 0;
    }
    return 0;
}

struct stored_window *inventory_oldest_plain(struct inventory *inventory) {
    for (; inventory->settled < inventory_count(inventory); inventory->settled++)
        if (inventory->windows.items[inventory->first + inventory->settled].is_plain)
            return &inventory->windows.items[inventory->first + inventory->settled];
    return NULL;
}

const struct stored_window *inventory_typical_plain(const struct inventory *inventory) {
    uint64_t passed = 0;
    for (size_t i = inventory->first; i < inventory->windows.count; i++) {
        const struct stored_window *window = &inventory->windows.items[i];
        passed += window->is_plain ? stored_window_bytes(window) : 0;
        if (passed > inventory->plain_bytes / 2)
            return window;
    }
    return NULL;
}

void inventory_settle(struct inventory *inventory, struct stored_window *window, uint64_t saved) {
    uint64_t kibibytes = MIN(saved, stored_window_bytes(window)) / KIBIBYTE;
    inventory->plain_bytes -= stored_window_bytes(window);
    inventory->bytes -= kibibytes * KIBIBYTE;
    window->kibibytes -= (uint32_t)kibibytes;
    window->is_plain = false;
}

/* The metadata files say which windows there are. */
static void find_windows(struct inventory *inventory, DIR *folder) {
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct window_file file;
        struct stat status;
        if (!text_ends_with(entry->d_name, ".json") ||
            window_file_parse(entry->d_name, &file) < 0 ||
            (entry->d_type != DT_REG && !folder_has_file(folder, entry->d_name, &status)))
            continue;
        VECTOR_PUSH(&inventory->windows,
                    (struct stored_window){file.stem.second, file.stem.sequence, 0});
    }
    if (inventory->windows.count > 0)
        qsort(inventory->windows.items, inventory->windows.count, sizeof(struct stored_window),
              compare_windows);
}

static struct stored_window *find_window(struct inventory *inventory, struct window_stem stem) {
    struct stored_window key = {stem.second, stem.sequence, 0};
    if (inventory->windows.count == 0)
        return NULL;
    return bsearch(&key, inventory->windows.items, inventory->windows.count, sizeof(key),
                   compare_windows);
}

/* Only at start-up: later, a second form is the work of someone's gzip or gunzip. */
static void tidy_compressions(DIR *folder) {
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct window_file file;
        if (text_ends_with(entry->d_name, ".folded.gz") &&
            window_file_parse(entry->d_name, &file) >= 0)
            window_compression_tidy(dirfd(folder), file);
    }
}

static void adopt_files(struct inventory *inventory, DIR *folder, gid_t group) {
    folder_share(dirfd(folder), group);
    if (!inventory->scanned)
        tidy_compressions(folder);
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct window_file file;
        struct stat status;
        bool is_final = window_file_parse(entry->d_name, &file) >= 0;
        if ((!is_final && !window_is_temporary(entry->d_name)) ||
            !folder_has_file(folder, entry->d_name, &status))
            continue;
        struct stored_window *window = is_final ? find_window(inventory, file.stem) : NULL;
        if (window) {
            add_bytes(inventory, window, file_footprint(&status));
            if (!file.metadata && !file.compressed && status.st_size > SMALLEST_FOOTPRINT)
                mark_plain(inventory, window);
            folder_share_file(folder, entry->d_name, &status, group);
        } else if (!inventory->scanned && !(is_final && file.metadata)) {
            unlinkat(dirfd(folder), entry->d_name, 0);
        }
    }
}

/* Whether the oldest window says that it was written into a folder of this name. */
static bool holds_own_windows(const struct inventory *inventory, int folder_fd) {
    const struct stored_window *oldest = inventory_oldest(inventory);
    if (!oldest)
        return false;
    struct window_file file = {stored_window_stem(oldest), .metadata = true};
    return metadata_names_target(folder_fd, window_file_format(&file).text, inventory->name);
}

static void forget_windows(struct inventory *inventory) {
    VECTOR_CLEAR(&inventory->windows);
    inventory->first = inventory->settled = 0;
    inventory->bytes = inventory->plain_bytes = 0;
}

static int scan(struct inventory *inventory, int folder_fd, const struct policy *policy) {
    CLEANUP(closedirp) DIR *folder = NULL;
    int r = failpoint("store-scan") ?: folder_list(folder_fd, &folder);
    if (r < 0 || !folder)
        return r;

    forget_windows(inventory);
    find_windows(inventory, folder);
    if (policy_find(policy, inventory->name) || holds_own_windows(inventory, folder_fd))
        adopt_files(inventory, folder, policy->group);
    else
        forget_windows(inventory);
    inventory->scanned = true;
    inventory_note_change(inventory, folder_fd);
    return 0;
}

static struct timespec last_change(int folder_fd) {
    struct stat status = {0};
    fstat(folder_fd, &status);
    return status.st_ctim;
}

int inventory_refresh(struct inventory *inventory, int folder_fd, const struct policy *policy) {
    struct timespec changed = last_change(folder_fd);
    if (inventory->scanned && changed.tv_sec == inventory->changed.tv_sec &&
        changed.tv_nsec == inventory->changed.tv_nsec)
        return 0;
    return scan(inventory, folder_fd, policy);
}

void inventory_note_change(struct inventory *inventory, int folder_fd) {
    inventory->changed = last_change(folder_fd);
}
