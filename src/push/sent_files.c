#include "push/sent_files.h"

#include <fcntl.h>
#include <string.h>

#include "profile/interner.h"
#include "util/file.h"

enum {
    MOST_BYTES = 1 << 30,
    SPARE_ENTRIES = 64,
    WHOLE_FILE = 0, /* as a part's number */
};

struct entry {
    char text[sizeof("4294967295:") + sizeof(struct window_name)];
};

struct sent_files {
    int directory_fd;
    char *name;
    struct interner entries;
    size_t trimmed_count; /* how many the last trimming left */
    bool is_torn;         /* the file may end within a line */
};

int sent_files_open(int directory_fd, const char *target, struct sent_files **sent) {
    CLEANUP(freep) char *name = xasprintf("%s.sent", target);
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    int r = file_read_at(directory_fd, name, MOST_BYTES, &text, &size);
    if (r < 0 && r != -ENOENT)
        return r;

    struct sent_files *made = NEW(struct sent_files);
    *made =
        (struct sent_files){directory_fd, TAKE(name), .is_torn = size && text[size - 1] != '\n'};
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strcspn(text + at, "\r\n");
        interner_add(&made->entries, text + at, length);
    }
    *sent = made;
    return 0;
}

void sent_files_free(struct sent_files *sent) {
    if (!sent)
        return;
    interner_clear(&sent->entries);
    free(sent->name);
    free(sent);
}

/* The part's number comes first, so that a torn line does not name the whole file. */
static struct entry entry_of(struct window_file file, unsigned part) {
    struct entry entry;
    int at = part == WHOLE_FILE ? 0 : snprintf(entry.text, sizeof(entry.text), "%u:", part);
    snprintf(entry.text + at, sizeof(entry.text) - (size_t)at, "%s",
             window_file_format(&file).text);
    return entry;
}

bool sent_files_has_part(const struct sent_files *sent, struct window_file file, unsigned part) {
    struct entry entry = entry_of(file, part);
    return interner_find(&sent->entries, entry.text, strlen(entry.text)) != INTERNER_ABSENT;
}

bool sent_files_has(const struct sent_files *sent, struct window_file file) {
    return sent_files_has_part(sent, file, WHOLE_FILE);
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

int sent_files_add_part(struct sent_files *sent, struct window_file file, unsigned part) {
    struct entry entry = entry_of(file, part);
    interner_add(&sent->entries, entry.text, strlen(entry.text));
    CLEANUP(freep) char *line = xasprintf("%s%s\n", sent->is_torn ? "\n" : "", entry.text);
    int r = write_durably(sent->directory_fd, sent->name, O_APPEND, line, strlen(line));
    sent->is_torn = r < 0;
    return r;
}

int sent_files_add(struct sent_files *sent, struct window_file file) {
    return sent_files_add_part(sent, file, WHOLE_FILE);
}

static int rewrite(struct sent_files *sent) {
    VECTOR(char) text = {0};
    for (uint32_t id = 0; id < sent->entries.entries.count; id++) {
        for (const char *at = interner_get(&sent->entries, id, NULL); *at; at++)
            VECTOR_PUSH(&text, *at);
        VECTOR_PUSH(&text, '\n');
    }
    int fd = sent->directory_fd;
    CLEANUP(freep) char *temporary = xasprintf(".%s", sent->name);
    int r = write_durably(fd, temporary, O_TRUNC, text.items, text.count);
    VECTOR_CLEAR(&text);
    return r >= 0 && renameat(fd, temporary, fd, sent->name) < 0 ? negative_errno() : r;
}

/* Keeps the entry of a file, or else those of its parts. Returns whether it was the former. */
static bool carry_over(const struct sent_files *sent, struct window_file file,
                       struct interner *kept) {
    bool is_whole = sent_files_has(sent, file);
    for (unsigned part = is_whole ? WHOLE_FILE : 1; sent_files_has_part(sent, file, part); part++) {
        struct entry entry = entry_of(file, part);
        interner_add(kept, entry.text, strlen(entry.text));
        if (is_whole)
            break;
    }
    return is_whole;
}

int sent_files_trim(struct sent_files *sent, const struct directory *folder) {
    /* An empty folder may be a file system that is not mounted yet. */
    if (folder->stems.count == 0 ||
        sent->entries.entries.count < 2 * sent->trimmed_count + SPARE_ENTRIES)
        return 0;

    struct interner kept = {0};
    VECTOR_FOREACH (stem, &folder->stems)
        if (!carry_over(sent, (struct window_file){*stem, .metadata = true}, &kept))
            for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
                carry_over(sent, (struct window_file){*stem, .kind = kind}, &kept);
    interner_clear(&sent->entries);
    sent->entries = kept;
    sent->trimmed_count = kept.entries.count;
    return rewrite(sent);
}
