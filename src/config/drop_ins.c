#include "config/drop_ins.h"

#include "util/text.h"

enum {
    MAX_DROP_INS = 256
};

static int is_drop_in(const struct dirent *entry) {
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".conf");
}

static int compare_bytewise(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

int drop_ins_list(const char *path, string_list *paths, struct error *error) {
    CLEANUP(freep) char *folder = xasprintf("%s.d", path);
    CLEANUP(freep) struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_drop_in, compare_bytewise);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR)
        return error_set(error, negative_errno(), "%s: cannot read it: %m", folder);
    for (int i = 0; i < count; i++) {
        VECTOR_PUSH(paths, xasprintf("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    if (count > MAX_DROP_INS)
        return error_set(error, -E2BIG, "%s: more than the limit of %d files", folder,
                         MAX_DROP_INS);
    return 0;
}
