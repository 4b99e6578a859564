/* Room for unwind tables in the kernel. It comes in chunks, since adding a map is slow. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/abi/shared.h"
#include "util/base.h"

struct tables;

/* Both descriptors stay the caller's. */
struct tables *tables_new(int first_chunk_fd, int chunks_fd);
void tables_free(struct tables *tables);

/* Fails with -ENOSPC past their share of max_memory. Blocks, for an RCU grace period if it needs a
 * new chunk, and is safe on any thread. The other calls never wait for that. */
int tables_add(struct tables *tables, const uint32_t *words, const struct unwind_layout *layout,
               struct table_place *place);
void tables_remove(struct tables *tables, const struct table_place *place);

size_t tables_bytes_used(const struct tables *tables);
