#include "source/allocator_frames.h"

#include <fnmatch.h>
#include <string.h>

#define ALLOCATOR_NAMES                                                                            \
    "@(?(je_|tc_|_rjem_)@(malloc|calloc|realloc|memalign|posix_memalign|aligned_alloc|valloc|"     \
    "mallocx|rallocx|xallocx)|?(_rjem_)je_@(malloc_default|prof_*)|tc_new*|operator new*|"         \
    "tcmalloc::*|fallback_impl*)"

void dataset_drop_allocator_frames(struct dataset *dataset) {
    const struct profile *old = dataset->profile;
    CLEANUP(freep) bool *in_allocator = xcalloc(profile_frame_count(old), sizeof(bool));
    for (uint32_t frame = 0; frame < profile_frame_count(old); frame++)
        in_allocator[frame] =
            fnmatch(ALLOCATOR_NAMES, profile_frame_name(old, frame), FNM_EXTMATCH) == 0;

    struct profile *cut = profile_new();
    frame_list frames = {0};
    for (size_t i = 0; i < profile_stack_count(old); i++) {
        struct profile_stack stack = profile_stack(old, i);
        for (size_t at = 0; at < stack.depth && (at == 0 || !in_allocator[stack.frames[at]]);
             at++) {
            const char *name = profile_frame_name(old, stack.frames[at]);
            frame_list_push(&frames, cut, name, strlen(name), "");
        }
        profile_add(cut, frames.items, frames.count, stack.weight);
        frames.count = 0;
    }
    VECTOR_CLEAR(&frames);
    dataset_replace(dataset, cut);
}
