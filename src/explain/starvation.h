/* Threads that were ready but got no CPU, and who had it. */
#pragma once

#include "explain/survey.h"

void starvation_explain(const struct subject *subject, struct survey *survey);
