/* Every key of the configuration, in one table that drives parsing, checking and comparing. */
#pragma once

#include "config/suggest.h"
#include "config/syntax.h"

#define KEY_MAX_VALUES 4096

enum section_kind {
    SECTION_STACKD,
    SECTION_TARGET,
    SECTION_TRIGGER,
    SECTION_WEB,
    SECTION_PUSH,
};

struct key;

/* How one kind of value is read and held. */
struct key_type {
    enum syntax syntax;
    /* Called for each value in turn. */
    int (*parse)(const struct key *key, const char *text, void *field, struct error *error);
    /* Frees and empties the field. NULL if it owns nothing. */
    void (*clear)(void *field);
    /* NULL to compare the field's bytes. */
    bool (*equal)(const void *a, const void *b);
    /* Whether repeating the key adds to its values rather than replacing them. */
    bool adds;
};

struct key {
    const char *name;
    size_t offset; /* of the field, in the structure that the section fills */
    size_t size;
    enum section_kind section;
    bool is_selector;
    const struct key_type *type;
    uint64_t min;
    uint64_t max;
    const char *const *keywords; /* in the order of the field's enum, then NULL */
};

/* Ignores case. Prefers a key of `section`, but finds those of others too. NULL for none. */
const struct key *key_find(enum section_kind section, const char *name);
/* Whether the key may stand in `section`. [stackd] holds defaults for targets. */
bool key_belongs(const struct key *key, enum section_kind section);
void key_suggest(struct suggestion *suggestion);

/* `object` is the structure that the key's section fills. No values at all empty the field. */
int key_apply(const struct key *key, const string_list *values, void *object, struct error *error);

void keys_clear(enum section_kind section, void *object);
bool keys_equal(enum section_kind section, const void *a, const void *b);
