/* Leaves one finding for each story, and puts the most important first. */
#pragma once

#include "explain/finding.h"

void findings_rank(struct explanation *explanation);
