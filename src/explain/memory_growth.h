/* Tells lasting growth from a collector's saw-tooth and from a cache that warms up. */
#pragma once

#include "explain/subject.h"

struct memory_reading {
    uint64_t time;
    double bytes;
};

typedef VECTOR(struct memory_reading) memory_readings;

/* `readings` are of one unbroken life of the processes called `name`, oldest first. */
void memory_growth_explain(const struct subject *subject, const char *name,
                           const memory_readings *readings);
