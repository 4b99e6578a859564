/* All of stackd's kernel programs, as one object so that they share their maps. Those in
 * sections named deferred/ are slow to verify, and are left to src/sampler/deferred.c. */

/* Programs are loaded in this order. The two that sampling waits for come first. */
#include "off_cpu.h"
#include "on_cpu.h"

#include "lifecycle.h"
#include "open_waits.h"
#include "snapshot.h"
#include "switch_out.h"
#include "walk_threads.h"

/* The kernel offers its tracing helpers only to programs that declare a GPL-compatible licence. */
char LICENSE[] SEC("license") = "GPL";
