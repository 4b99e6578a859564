/* The values of selectors. Each is checked for mistakes that would quietly match nothing. */
#pragma once

#include "config/keys.h"

extern const struct key_type key_type_pids;  /* pid_list */
extern const struct key_type key_type_users; /* uid_list */

/* Each a string_list. */
extern const struct key_type key_type_pidfiles;
extern const struct key_type key_type_comms;
extern const struct key_type key_type_exes;
extern const struct key_type key_type_cmdlines;
extern const struct key_type key_type_units;
extern const struct key_type key_type_cgroups;
