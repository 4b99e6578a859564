#include "push/ledger.h"

#include <fcntl.h>
#include <string.h>

#include "profile/interner.h"
#include "util/file.h"

enum {
    MOST_BYTES = 1 << 30,
    SPARE_ENTRIES = 64,
};

struct ledger {
    int directory_fd;
    char *name;
    struct interner entries;
    size_t trimmed_count; /* how many the last trimming left */
    bool is_torn;         /* the file may end within a line */
};

int ledger_open(int directory_fd, const char *target, struct ledger **ledger) {
    CLEANUP(freep) char *name = xasprintf("%s.sent", target);
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    int r = file_read_at(directory_fd, name, MOST_BYTES, &text, &size);
    if (r < 0 && r != -ENOENT)
        return r;

    struct ledger *made = NEW(struct ledger);
    *made = (struct ledger){directory_fd, TAKE(name), .is_torn = size && text[size - 1] != '\n'};
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strcspn(text + at, "\r\n");
        interner_add(&made->entries, text + at, length);
    }
    *ledger = made;
    return 0;
}

void ledger_free(struct ledger *ledger) {
    if (!ledger)
        return;
    interner_clear(&ledger->entries);
    free(ledger->name);
    free(ledger);
}

bool ledger_has(const struct ledger *ledger, struct window_file file) {
    struct window_name name = window_file_format(&file);
    return interner_find(&ledger->entries, name.text, strlen(name.text)) != INTERNER_ABSENT;
}

static int write_durably(int directory_fd, const char *name, int flags, const char *text,
                         size_t size) {
    CLEANUP(closep)
    int fd = openat(directory_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0640);
    if (fd < 0)
        return negative_errno();
    int r = file_write_all(fd, text, size);
    return r >= 0 && fdatasync(fd) < 0 ? negative_errno() : r;
}

int ledger_add(struct ledger *ledger, struct window_file file) {
    struct window_name name = window_file_format(&file);
    interner_add(&ledger->entries, name.text, strlen(name.text));
    CLEANUP(freep) char *line = xasprintf("%s%s\n", ledger->is_torn ? "\n" : "", name.text);
    int r = write_durably(ledger->directory_fd, ledger->name, O_APPEND, line, strlen(line));
    ledger->is_torn = r < 0;
    return r;
}

static int rewrite(struct ledger *ledger) {
    VECTOR(char) text = {0};
    for (uint32_t id = 0; id < ledger->entries.entries.count; id++) {
        for (const char *at = interner_get(&ledger->entries, id, NULL); *at; at++)
            VECTOR_PUSH(&text, *at);
        VECTOR_PUSH(&text, '\n');
    }
    int fd = ledger->directory_fd;
    CLEANUP(freep) char *temporary = xasprintf(".%s", ledger->name);
    int r = write_durably(fd, temporary, O_TRUNC, text.items, text.count);
    VECTOR_CLEAR(&text);
    return r >= 0 && renameat(fd, temporary, fd, ledger->name) < 0 ? negative_errno() : r;
}

/* Returns whether the ledger has the file. */
static bool carry_over(const struct ledger *ledger, struct window_file file,
                       struct interner *kept) {
    struct window_name name = window_file_format(&file);
    bool has = ledger_has(ledger, file);
    if (has)
        interner_add(kept, name.text, strlen(name.text));
    return has;
}

int ledger_trim(struct ledger *ledger, const struct directory *folder) {
    /* An empty folder may be a file system that is not mounted yet. */
    if (folder->stems.count == 0 ||
        ledger->entries.entries.count < 2 * ledger->trimmed_count + SPARE_ENTRIES)
        return 0;

    struct interner kept = {0};
    VECTOR_FOREACH (stem, &folder->stems)
        if (!carry_over(ledger, (struct window_file){*stem, .metadata = true}, &kept))
            for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
                carry_over(ledger, (struct window_file){*stem, .kind = kind}, &kept);
    interner_clear(&ledger->entries);
    ledger->entries = kept;
    ledger->trimmed_count = kept.entries.count;
    return rewrite(ledger);
}
