/* What user space runs to find the kernel's direct map, and to prove that the reader works. */
#include "bpf/walk/memory.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct user_memory);
} trial_memory SEC(".maps");

/* Learns all that can be known without the direct map. */
SEC("syscall")
int survey_tables(struct page_tables_trial *trial) {
    __u64 root = (__u64)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm, pgd);
    __u64 levels = page_levels_of(root);
    __u64 index = trial->address >> ((PAGE_SHIFT + (levels - 1) * TABLE_BITS) & 63);
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof(word), (void *)(root + index * sizeof(__u64)));
    control.page_tables.levels = levels;
    control.page_tables.encryption_bit = entry_encryption_bit(word, trial->ram_limit);
    trial->root = root;

    char name[] = DIRECT_MAP_SYMBOL;
    __u64 variable = 0;
    bpf_kallsyms_lookup_name(name, sizeof(name), 0, &variable);
    bpf_probe_read_kernel(&word, sizeof(word), (void *)variable);
    trial->named_direct_map = word;
    return 0;
}

SEC("syscall")
int try_tables(struct page_tables_trial *trial) {
    __u32 only = 0;
    __u64 word = 0;
    struct user_memory *memory = bpf_map_lookup_elem(&trial_memory, &only);
    if (!memory)
        return 1;
    memory_begin(memory, trial->root);
    memory_word(memory, trial->address, &word);
    trial->word = word;
    return 0;
}
