/* A hash table from 64-bit keys to pointers that are never NULL. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_slot {
    uint64_t key;
    void *value;
};

struct table {
    struct table_slot *slots;
    size_t capacity;
    size_t count;
};

void *table_get(const struct table *table, uint64_t key);
/* Both return the value that the key had, if any. The table never owns values. */
void *table_put(struct table *table, uint64_t key, void *value);
void *table_remove(struct table *table, uint64_t key);
struct table table_copy(const struct table *table);
/* Empties the table, and passes each value to `destroy` unless that is NULL. */
void table_clear(struct table *table, void (*destroy)(void *value));

/* The value after `*position`, which starts at 0. The table must not change in between. */
void *table_next(const struct table *table, size_t *position);

/* Assigns each value in turn to the variable `value`. */
#define TABLE_FOREACH(value, table)                                                                \
    for (size_t position_##value = 0; ((value) = table_next(table, &position_##value));)
