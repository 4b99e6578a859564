/* Some programs copy their text to huge pages, and put the copy in its place. This spots the areas
 * that could be such a copy. User space compares each with the file, and publishes what it is. */
#pragma once

#include "bpf/abi/maps.h"
#include "bpf/walk/walk.h"

#define MOVED_TEXT_ASK_AGAIN_NS 2000000

/* Anonymous memory, a memfd or a file of hugetlbfs. */
static __always_inline bool could_be_copy(struct file *file, __u64 area_flags) {
    return !file || area_flags & VM_HUGETLB || BPF_CORE_READ(file, f_inode, i_nlink) == 0;
}

static __always_inline bool is_programs_text(struct mm_struct *mm, __u64 address) {
    return address >= BPF_CORE_READ(mm, start_code) && address < BPF_CORE_READ(mm, end_code);
}

enum text_origin {
    TEXT_IS_ITS_OWN,
    TEXT_WAS_MOVED, /* query->key and query->result say from where */
    TEXT_IS_BESIDE_COPY,
    TEXT_IS_IN_DOUBT,
};

/* `home` is the inode of the file whose text would lie where query->result does. */
__noinline int moved_text_find(struct mapping_query *query, __u64 home) {
    if (!query)
        return TEXT_IS_ITS_OWN;
    struct mapping *found = &query->result;
    __u64 mark = hash_mix(hash_mix(hash_mix(query->image, home), found->start), found->end);
    const struct moved_text *text = bpf_map_lookup_elem(&moved_texts, &mark);
    if (text && text->size == 0)
        return TEXT_IS_ITS_OWN;

    query->area = (struct suspect_area){.mark = mark, .start = found->start, .end = found->end};
    if (text && query->address - text->start < text->size) {
        found->start = text->start;
        found->end = text->start + text->size;
        found->file_offset = text->file_offset;
        query->key = text->key;
        return TEXT_WAS_MOVED;
    }

    __u64 now = bpf_ktime_get_ns();
    if (!text && now - control.moved_text_asked >= MOVED_TEXT_ASK_AGAIN_NS) {
        control.moved_text_asked = now;
        event_send(&(struct event){.type = EVENT_BINARY_WANTED,
                                   .pid = query->pid,
                                   .tid = query->tid,
                                   .mark = mark,
                                   .start = found->start,
                                   .end = found->end});
    }
    if (!text)
        return TEXT_IS_IN_DOUBT;
    /* The area has merged with a copy, so this answer is for the address alone. */
    found->start = query->address;
    found->end = query->address + 1;
    return TEXT_IS_BESIDE_COPY;
}
