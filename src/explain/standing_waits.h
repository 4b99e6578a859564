/* A hang that is older than the windows has no start, and is what they take for the usual. */
#pragma once

#include "explain/survey.h"

/* Notes the locks for which threads waited in every second. */
void standing_waits_note(const struct subject *subject, const struct survey *survey);
