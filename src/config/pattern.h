/* Checks the patterns that people write, before they are put to work. */
#pragma once

#include "util/error.h"

/* Refuses the shell's {a,b}, which fnmatch takes as plain text. */
int pattern_check_glob(const char *glob, struct error *error);

/* For an extended regular expression. Refuses one that does not compile, that would be very costly
 * to compile or match, or that uses Perl's \d, which regcomp takes as a plain d. */
int pattern_check_regex(const char *pattern, struct error *error);
/* Refuses only \d and \D, in brackets too. */
int pattern_check_digit_classes(const char *pattern, struct error *error);
