#include "config/selector_types.h"

#include <pwd.h>

#include "config/key_types.h"
#include "config/pattern.h"
#include "config/value.h"
#include "util/text.h"

enum {
    MAX_PID = 4 * 1024 * 1024,
    USER_ENTRY_BYTES = 16 * 1024,
};

static int parse_pid(const struct key *key UNUSED, const char *text, void *field,
                     struct error *error) {
    uint64_t pid;
    if (value_parse_number(text, &pid, NULL) < 0 || pid < 1 || pid > MAX_PID)
        return error_set(error, -EINVAL, "'%.80s' is not a process ID%s", text,
                         text[0] == '/' ? "; did you mean 'pidfile'?" : "");
    VECTOR_PUSH((pid_list *)field, (pid_t)pid);
    return 0;
}

static int parse_user(const struct key *key UNUSED, const char *text, void *field,
                      struct error *error) {
    uint64_t uid;
    if (value_parse_number(text, &uid, NULL) < 0 || uid >= (uid_t)-1) {
        char buffer[USER_ENTRY_BYTES];
        struct passwd entry;
        struct passwd *found = NULL;
        getpwnam_r(text, &entry, buffer, sizeof(buffer), &found);
        if (!found)
            return error_set(error, -ENOENT, "this host has no user '%.80s'", text);
        uid = found->pw_uid;
    }
    VECTOR_PUSH((uid_list *)field, (uid_t)uid);
    return 0;
}

/* A pid_list and a uid_list are laid out alike. */
_Static_assert(sizeof(pid_t) == sizeof(uid_t), "IDs differ in size");

static void clear_ids(void *field) {
    uid_list ids;
    memcpy(&ids, field, sizeof(ids));
    free(ids.items);
}

static bool ids_equal(const void *a, const void *b) {
    uid_list left;
    uid_list right;
    memcpy(&left, a, sizeof(left));
    memcpy(&right, b, sizeof(right));
    return left.count == right.count &&
           (left.count == 0 || memcmp(left.items, right.items, left.count * sizeof(uid_t)) == 0);
}

static void clear_strings(void *field) {
    string_list_clear(field);
}

static bool strings_equal(const void *a, const void *b) {
    return string_list_equal(a, b);
}

/* Takes `glob`. */
static int add_glob(string_list *list, char *glob, struct error *error) {
    VECTOR_PUSH(list, glob);
    return pattern_check_glob(glob, error);
}

static int parse_pidfile(const struct key *key UNUSED, const char *text, void *field,
                         struct error *error) {
    VECTOR_PUSH((string_list *)field, xstrdup(text));
    return key_check_absolute(text, error);
}

static int parse_comm(const struct key *key UNUSED, const char *text, void *field,
                      struct error *error) {
    if (text[0] == '/')
        return error_set(error, -EINVAL, "'%.200s' is a path, not a name; did you mean 'exe'?",
                         text);
    return add_glob(field, xstrdup(text), error);
}

static int parse_exe(const struct key *key UNUSED, const char *text, void *field,
                     struct error *error) {
    if (!strchr("/*?[", text[0]))
        return error_set(error, -EINVAL,
                         "'%.200s' is not an absolute path; for any folder write '*/%.200s', and "
                         "for a comma in a path '\\,'",
                         text, basename(text));
    return add_glob(field, xstrdup(text), error);
}

static int parse_cmdline(const struct key *key UNUSED, const char *text, void *field,
                         struct error *error) {
    VECTOR_PUSH((string_list *)field, xstrdup(text));
    return pattern_check_regex(text, error);
}

static int parse_unit(const struct key *key UNUSED, const char *text, void *field,
                      struct error *error) {
    static const char *const with_processes[] = {".service", ".scope", ".slice", ".socket",
                                                 ".mount",   ".swap",  ".*"};
    static const char *const without[] = {".timer", ".target", ".path", ".device", ".automount"};
    if (strchr(text, '/'))
        return error_set(error, -EINVAL,
                         "'%.200s' is a path; give the unit's name, or use 'cgroup'", text);
    for (size_t i = 0; i < COUNT_OF(without); i++)
        if (text_ends_with(text, without[i]))
            return error_set(error, -EINVAL, "a %s unit has no processes; name the service",
                             without[i]);
    const char *suffix = ".service";
    for (size_t i = 0; i < COUNT_OF(with_processes); i++)
        if (text_ends_with(text, with_processes[i]))
            suffix = "";
    return add_glob(field, xasprintf("%s%s", text, suffix), error);
}

static int parse_cgroup(const struct key *key UNUSED, const char *text, void *field,
                        struct error *error) {
    /* As pasted from ls, on either layout, or from /proc/PID/cgroup. */
    const char *below = text_after(text, "/sys/fs/cgroup/unified/")
                            ?: text_after(text, "/sys/fs/cgroup/")
                            ?: text_after(text, "0::/")
                            ?: text;
    CLEANUP(freep) char *path = xasprintf("/%s", below + strspn(below, "/"));
    return add_glob(field, key_copy_path(path), error);
}

#define STRINGS(syntax, parse)                                                                     \
    { syntax, parse, clear_strings, strings_equal, true }

const struct key_type key_type_pids = {SYNTAX_WORDS, parse_pid, clear_ids, ids_equal, true};
const struct key_type key_type_users = {SYNTAX_WORDS, parse_user, clear_ids, ids_equal, true};
const struct key_type key_type_pidfiles = STRINGS(SYNTAX_TEXTS, parse_pidfile);
const struct key_type key_type_comms = STRINGS(SYNTAX_TEXTS, parse_comm);
const struct key_type key_type_exes = STRINGS(SYNTAX_TEXTS, parse_exe);
const struct key_type key_type_cmdlines = STRINGS(SYNTAX_TEXT, parse_cmdline);
const struct key_type key_type_units = STRINGS(SYNTAX_WORDS, parse_unit);
const struct key_type key_type_cgroups = STRINGS(SYNTAX_TEXTS, parse_cgroup);
