/* What stackd itself costs the host. */
#pragma once

#include <jansson.h>

/* cpu_seconds, rss_bytes, descriptors, bpf_map_bytes and, if the kernel is counting it,
 * bpf_cpu_seconds. Blocks. */
json_t *own_cost_describe(void);
