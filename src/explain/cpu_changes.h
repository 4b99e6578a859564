/* Spikes and lasting shifts in a target's use of the CPU, and the functions behind them. */
#pragma once

#include "explain/survey.h"

/* Call it after the subject's stalls are found, since they change the CPU too. */
void cpu_changes_explain(const struct subject *subject, struct survey *survey);
