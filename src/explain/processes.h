/* Restarts, exits and memory growth, from the processes that each window lists. */
#pragma once

#include "explain/subject.h"

void processes_explain(const struct subject *subject);
