/* Loads BPF programs side by side, on threads, once libbpf has relocated them.
 *
 * libbpf before 1.6 can only load an object whole, one program after another. So a program in a
 * section named deferred/ is loaded as a stand-in that does nothing, and its real code is kept.
 * Once the kernel has verified that, it takes over the stand-in's descriptor. */
#pragma once

#include <bpf/libbpf.h>

struct deferred;

/* Comes before the object is opened. libbpf's section handlers are global, so there can be only one
 * at a time. */
struct deferred *deferred_new(void);
/* Comes before the object is closed, and waits for the programs that the kernel has just now. */
void deferred_stop(struct deferred *deferred);
/* Comes after. Both accept NULL. */
void deferred_free(struct deferred *deferred);

/* These two come before the object is loaded. The first finds the hook that a program's section
 * names, and fails if the kernel has none. The second has a program loaded in the background. */
int deferred_aim(struct bpf_program *program);
void deferred_hasten(struct deferred *deferred, const struct bpf_program *program);

/* Waits for a program, or loads it now. Returns its descriptor, which stays libbpf's. */
int deferred_finish(struct deferred *deferred, const struct bpf_program *program);

/* Logs the end of what libbpf or the verifier said, which is where the verdict is. */
void log_verifier_text(char *text);
