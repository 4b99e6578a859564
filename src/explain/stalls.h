/* Threads that were blocked where they seldom are, and who held them up. */
#pragma once

#include "explain/survey.h"

void stalls_explain(const struct subject *subject, struct survey *survey);
