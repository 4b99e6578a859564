/* The kinds of profile that a window can hold. */
#pragma once

#include <stdbool.h>

#include "bpf/abi/kinds.h"

/* As in file names and metadata: "cpu", and "samples". */
const char *profile_kind_name(enum profile_kind kind);
const char *profile_kind_unit(enum profile_kind kind);
/* Whether a later one replaces an earlier one, where the others add up. */
bool profile_kind_is_level(enum profile_kind kind);
/* Whether the setting `profiles` can ask for it. */
bool profile_kind_is_listed(enum profile_kind kind);
