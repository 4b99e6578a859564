/* Which physical addresses are RAM, and so may be read through the kernel's direct map. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "bpf/abi/page_tables.h"

/* Takes /proc/zoneinfo and /proc/iomem, either of which may be NULL. Gives the largest ranges
 * first, and none if it cannot tell. Returns whether the direct map also holds device memory. */
bool ram_find(FILE *zoneinfo, FILE *iomem, struct ram_range ram[RAM_RANGES]);
