#include "util/table.h"

#include "util/alloc.h"

enum {
    FIRST_CAPACITY = 16
};

static size_t home_of(const struct table *table, uint64_t key) {
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (__builtin_clzl(table->capacity) + 1);
}

/* The key's slot, or the empty one where it would go. */
static struct table_slot *find(const struct table *table, uint64_t key) {
    size_t at = home_of(table, key);
    while (table->slots[at].value && table->slots[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->slots[at];
}

static void grow(struct table *table) {
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    table->slots = xcalloc(table->capacity, sizeof(*table->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find(table, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void *table_get(const struct table *table, uint64_t key) {
    return table->count ? find(table, key)->value : NULL;
}

void *table_put(struct table *table, uint64_t key, void *value) {
    if (table->count >= table->capacity / 4 * 3)
        grow(table);
    struct table_slot *slot = find(table, key);
    void *previous = slot->value;
    table->count += !previous;
    *slot = (struct table_slot){key, value};
    return previous;
}

void *table_remove(struct table *table, uint64_t key) {
    void *value = table_get(table, key);
    if (!value)
        return NULL;

    /* Pull later entries back over the hole, so that no search stops short at it. */
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(find(table, key) - table->slots);
    for (size_t at = (hole + 1) & mask; table->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(table, table->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].value = NULL;
    table->count--;
    return value;
}

struct table table_copy(const struct table *table) {
    struct table copy = *table;
    copy.slots = xmemdup(table->slots, table->capacity * sizeof(*table->slots));
    return copy;
}

void table_clear(struct table *table, void (*destroy)(void *value)) {
    struct table old = *table;
    *table = (struct table){0};
    void *value;
    if (destroy)
        TABLE_FOREACH (value, &old)
            destroy(value);
    free(old.slots);
}

void *table_next(const struct table *table, size_t *position) {
    while (*position < table->capacity) {
        void *value = table->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}
