#include "locks/file_lock.h"

#include "util/base.h"
#include "util/text.h"

static const char *const class_words[] = {
    [FILE_LOCK_FLOCK] = "FLOCK ", [FILE_LOCK_POSIX] = "POSIX ", [FILE_LOCK_OFD] = "OFDLCK "};

static bool take_word(const char **text, const char *word) {
    const char *rest = text_after(*text + strspn(*text, " \t"), word);
    *text = rest ?: *text;
    return rest;
}

static bool take_number(const char **text, int base, uint64_t *number) {
    const char *start = *text + strspn(*text, " \t");
    if (!*start || !strchr(base == 16 ? "0123456789abcdef" : "0123456789", *start))
        return false;
    char *end;
    *number = strtoull(start, &end, base);
    *text = end;
    return true;
}

static bool take_class(const char **text, struct file_lock *lock) {
    for (lock->class = 0; lock->class < COUNT_OF(class_words); lock->class ++)
        if (take_word(text, class_words[lock->class]))
            return take_word(text, "ADVISORY ") || take_word(text, "MANDATORY ");
    return false;
}

static bool take_pid(const char **text, struct file_lock *lock) {
    bool is_negative = take_word(text, "-");
    uint64_t pid;
    if (!take_number(text, 10, &pid))
        return false;
    lock->pid = is_negative || pid > INT32_MAX ? 0 : (uint32_t)pid;
    return true;
}

static bool take_file(const char **text, struct file_lock *lock) {
    uint64_t major;
    uint64_t minor;
    if (!take_number(text, 16, &major) || !take_word(text, ":") || !take_number(text, 16, &minor) ||
        !take_word(text, ":"))
        return false;
    lock->device = major << 32 ^ minor;
    return take_number(text, 10, &lock->inode);
}

/* As in "2: -> POSIX  ADVISORY  WRITE 815 fe:00:1311 0 EOF". */
static bool parse_line(const char *line, struct file_lock *lock) {
    *lock = (struct file_lock){.end = FILE_LOCK_EOF};
    take_word(&line, "lock:");
    if (!take_number(&line, 10, &(uint64_t){0}) || !take_word(&line, ":"))
        return false;
    lock->is_request = take_word(&line, "->");
    if (!take_class(&line, lock))
        return false;
    lock->exclusive = take_word(&line, "WRITE ");
    return (lock->exclusive || take_word(&line, "READ ")) && take_pid(&line, lock) &&
           take_file(&line, lock) && take_number(&line, 10, &lock->start) &&
           (take_word(&line, "EOF") || take_number(&line, 10, &lock->end)) && *line == '\n' &&
           lock->start <= lock->end;
}

void file_locks_parse(const char *text, file_lock_list *locks) {
    for (const char *line = text; *line; line += *line == '\n') {
        struct file_lock lock;
        if (parse_line(line, &lock))
            VECTOR_PUSH(locks, lock);
        line = strchrnul(line, '\n');
    }
}

bool file_lock_equal(const struct file_lock *a, const struct file_lock *b) {
    return a->class == b->class && a->exclusive == b->exclusive && a->pid == b->pid &&
           a->device == b->device && a->inode == b->inode && a->start == b->start &&
           a->end == b->end;
}

bool file_lock_blocks(const struct file_lock *held, const struct file_lock *request) {
    bool is_own = held->class == FILE_LOCK_POSIX && request->class == FILE_LOCK_POSIX &&
                  held->pid == request->pid;
    return !held->is_request && !is_own && held->device == request->device &&
           held->inode == request->inode &&
           (held->class == FILE_LOCK_FLOCK) == (request->class == FILE_LOCK_FLOCK) &&
           (held->exclusive || request->exclusive) && held->start <= request->end &&
           request->start <= held->end;
}
