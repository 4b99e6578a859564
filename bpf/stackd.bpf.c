/* All of stackd's kernel programs, as one object so that they share their maps. Those in
 * sections named deferred/ are slow to verify, and are left to src/kernel/deferred.c. */

/* Programs are loaded in this order. The two that sampling waits for come first. */
#include "bpf/hooks/off_cpu.h"
#include "bpf/hooks/on_cpu.h"

#include "bpf/hooks/lifecycle.h"
#include "bpf/hooks/open_waits.h"
#include "bpf/hooks/snapshot.h"
#include "bpf/hooks/switch_out.h"
#include "bpf/hooks/walk_threads.h"

/* The kernel offers its tracing helpers only to programs that declare a GPL-compatible licence. */
char LICENSE[] SEC("license") = "GPL";
