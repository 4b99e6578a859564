/* All of stackd's kernel programs, as one object so that they share their maps. */

#include "lifecycle.h"
#include "off_cpu.h"
#include "on_cpu.h"
#include "open_waits.h"
#include "snapshot.h"
#include "walk_threads.h"

/* The kernel offers its tracing helpers only to programs that declare a GPL-compatible licence. */
char LICENSE[] SEC("license") = "GPL";
