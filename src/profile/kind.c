#include "profile/kind.h"

#include "profile/type.h"

const char *profile_kind_name(enum profile_kind kind) {
    return PROFILE_TYPE(TYPE_OF_KIND(kind))->name;
}

const char *profile_kind_unit(enum profile_kind kind) {
    return unit_name(PROFILE_TYPE(TYPE_OF_KIND(kind))->unit);
}

bool profile_kind_is_level(enum profile_kind kind) {
    return PROFILE_TYPE(TYPE_OF_KIND(kind))->is_level;
}

bool profile_kind_is_listed(enum profile_kind kind) {
    enum {
        BROUGHT,
        LISTED
    };
#define LISTING(id, name, title, unit, sum_or_level, listing) listing,
    static const bool is_listed[] = {PROFILE_KINDS(LISTING)};
    return is_listed[kind];
}
