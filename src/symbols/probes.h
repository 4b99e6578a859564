/* The places in a binary that heap profiling attaches to. */
#pragma once

#include "symbols/object.h"
#include "symbols/probe_site.h"

typedef VECTOR(struct probe_site) probe_site_vector;

/* Appends at most PROBE_SITES_MAX. */
void probe_sites_read(const struct object *object, probe_site_vector *sites);
