#include "kernel/kernel_types.h"

#include <pthread.h>
#include <xxhash.h>

#include "kernel/host.h"
#include "util/base.h"
#include "util/file.h"
#include "util/table.h"
#include "util/text.h"
#include "util/vector.h"

struct named_type {
    uint64_t key;
    __u32 id;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct btf *all_types;
static VECTOR(struct named_type) named_types;

struct excerpt {
    struct btf *btf;
    struct table ids; /* by the kernel's */
    int error;
};

/* Adding a type moves the others. */
static struct btf_type *type_in(const struct excerpt *excerpt, int id) {
    return (struct btf_type *)btf__type_by_id(excerpt->btf, (__u32)id);
}

/* With all that it holds by value. To a relocation every pointer is the same. */
static __u32 copy_type(struct excerpt *excerpt, __u32 kernel_id) {
    uintptr_t known = (uintptr_t)table_get(&excerpt->ids, kernel_id);
    if (known || kernel_id == 0)
        return (__u32)known;
    const struct btf_type *type = btf__type_by_id(all_types, kernel_id);
    int id = btf__add_type(excerpt->btf, all_types, type);
    if (id < 0) {
        excerpt->error = id;
        return 0;
    }
    table_put(&excerpt->ids, kernel_id, (void *)(uintptr_t)id); /* NOLINT(performance-no-int-*) */

    if (btf_is_composite(type)) {
        for (int i = 0; i < btf_vlen(type); i++) {
            __u32 member = copy_type(excerpt, btf_members(type)[i].type);
            btf_members(type_in(excerpt, id))[i].type = member;
        }
    } else if (btf_is_array(type)) {
        struct btf_array array = *btf_array(type);
        array.type = copy_type(excerpt, array.type);
        array.index_type = copy_type(excerpt, array.index_type);
        *btf_array(type_in(excerpt, id)) = array;
    } else if (btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type)) {
        __u32 inner = btf_is_ptr(type) ? 0 : copy_type(excerpt, type->type);
        type_in(excerpt, id)->type = inner;
    }
    return (__u32)id;
}

/* Of its name, without a ___suffix; 0 if no relocation can start from it. */
static uint64_t name_key(const struct btf *btf, __u32 id) {
    const struct btf_type *type = btf__type_by_id(btf, id);
    if (!type->name_off || !(btf_is_composite(type) || btf_is_any_enum(type)))
        return 0;
    const char *name = btf__name_by_offset(btf, type->name_off);
    const char *suffix = strstr(name, "___");
    return XXH3_64bits(name, suffix ? (size_t)(suffix - name) : strlen(name));
}

static int write_excerpt(const struct btf *wanted, struct excerpt *excerpt, int fd) {
    struct table names = {0};
    for (__u32 id = 1; id < btf__type_cnt(wanted); id++)
        table_put(&names, name_key(wanted, id), excerpt);
    table_remove(&names, 0);
    VECTOR_FOREACH (type, &named_types)
        if (table_get(&names, type->key))
            copy_type(excerpt, type->id);
    table_clear(&names, NULL);

    __u32 size;
    const void *bytes = btf__raw_data(excerpt->btf, &size);
    return excerpt->error ?: bytes ? file_write_all(fd, bytes, size) : -ENOMEM;
}

static int read_all_types(void) {
    all_types = btf__parse_raw(HOST_BTF_PATH);
    if (!all_types)
        return negative_errno();
    for (__u32 id = 1, count = btf__type_cnt(all_types); id < count; id++) {
        uint64_t key = name_key(all_types, id);
        if (key)
            VECTOR_PUSH(&named_types, (struct named_type){.key = key, .id = id});
    }
    return 0;
}

int kernel_types_write(const struct btf *wanted, int fd) {
    pthread_mutex_lock(&lock);
    int r = all_types ? 0 : read_all_types();
    pthread_mutex_unlock(&lock);

    struct excerpt excerpt = {.btf = btf__new_empty()};
    if (r >= 0)
        r = excerpt.btf ? write_excerpt(wanted, &excerpt, fd) : -ENOMEM;
    table_clear(&excerpt.ids, NULL);
    btf__free(excerpt.btf);
    return r;
}

void kernel_types_release(void) {
    btf__free(TAKE(all_types));
    VECTOR_CLEAR(&named_types);
}
