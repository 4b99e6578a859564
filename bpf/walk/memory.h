/* Reads any thread's memory by walking its page tables, through the kernel's direct map. That works
 * from any hook, takes no lock and brings in no page.
 *
 * Nothing keeps the tables from changing or being freed meanwhile. So every physical address is
 * checked to be RAM before it is read, and the entries are read again afterwards. */
#pragma once

#include "bpf/abi/maps.h"
#include "bpf/arch/kernel.h"
#include "bpf/walk/walk.h"

#define PAGE_SHIFT ((__u64)settings.page_shift & 63)
#define PAGE_SIZE (1ULL << PAGE_SHIFT)
#define TABLE_BITS (PAGE_SHIFT - 3) /* a table is a page of 8-byte entries */

/* The kernel's address for a physical one, or 0 if that is not RAM. */
static __always_inline __u64 ram_address(__u64 physical) {
    const struct page_tables *tables = &control.page_tables;
    for (int i = 0; i < RAM_RANGES && tables->ram[i].size; i++)
        if (physical - tables->ram[i].start < tables->ram[i].size)
            return tables->direct_map + physical;
    control.ram_outdated = true;
    return 0;
}

/* Reads the entry for `address` in the table at physical address `table`. */
static __always_inline bool entry_read(struct page_entry *entry, __u64 table, __u64 address) {
    __u64 index = address >> (entry->shift & 63) & ((1ULL << TABLE_BITS) - 1);
    entry->place = ram_address(table + index * sizeof(__u64));
    return entry->place &&
           bpf_probe_read_kernel(&entry->value, sizeof(__u64), (void *)entry->place) == 0;
}

static __always_inline struct page_region *region_of(struct user_memory *memory, __u64 address) {
    __u64 place = (address >> (PAGE_SHIFT + TABLE_BITS)) % MEMORY_REGIONS;
    OPAQUE(place);
    return &memory->regions[place % MEMORY_REGIONS];
}

/* Goes down to the entry above the last table, or to a huge page's. Most reads of a walk share it.
 */
__noinline int region_find(struct user_memory *memory, __u64 address) {
    if (!memory)
        return false;
    struct page_region *region = region_of(memory, address);
    struct page_entry *entry = &region->entry;
    __u64 number = (address >> (PAGE_SHIFT + TABLE_BITS)) + 1;
    if (region->number == number)
        return true;

    const struct page_tables *tables = &control.page_tables;
    __u64 table = memory->root - tables->direct_map;
    region->number = 0;
    entry->shift = PAGE_SHIFT + tables->levels * TABLE_BITS;
    if (!page_is_users(address, entry->shift))
        return false;
    for (int level = 1; level < PAGE_MAX_LEVELS; level++) {
        entry->shift -= TABLE_BITS;
        if (!entry_read(entry, table, address))
            return false;
        if (entry->shift == PAGE_SHIFT + TABLE_BITS || !entry_is_table(entry->value))
            break;
        table = entry_table(entry->value, tables);
    }
    region->number = number;
    return true;
}

/* Returns where the kernel sees `address`, or 0, once its region has been found. */
__noinline __u64 page_find(struct user_memory *memory, __u64 address) {
    if (!memory)
        return 0;
    const struct page_tables *tables = &control.page_tables;
    struct page_entry *page = &memory->page;
    *page = region_of(memory, address)->entry;
    bool huge = !entry_is_table(page->value);
    if (!huge) {
        page->shift = PAGE_SHIFT;
        if (!entry_read(page, entry_table(page->value, tables), address))
            return 0;
    }
    if (!entry_is_memory(page->value, huge))
        return 0;
    __u64 offset = address & ((1ULL << (page->shift & 63)) - 1);
    return ram_address(entry_page(page->value, page->shift, tables) + offset);
}

static __always_inline bool entry_is_unchanged(const struct page_entry *entry) {
    __u64 value;
    bpf_probe_read_kernel(&value, sizeof(value), (void *)entry->place);
    return entry_is_same(value, entry->value);
}

/* The kernel clears an entry before it frees the page or the table that the entry leads to. */
__noinline int page_is_still_mapped(struct user_memory *memory, __u64 address) {
    return memory && entry_is_unchanged(&memory->page) &&
           entry_is_unchanged(&region_of(memory, address)->entry);
}

static __always_inline bool read_in_page(struct user_memory *memory, void *to, __u32 size,
                                         __u64 address) {
    if (!memory->root)
        return bpf_probe_read_user(to, size, (void *)address) == 0;
    __u64 place = region_find(memory, address) ? page_find(memory, address) : 0;
    return place && bpf_probe_read_kernel(to, size, (void *)place) == 0 &&
           page_is_still_mapped(memory, address);
}

/* Into memory->fetched. */
static __always_inline bool read_across_pages(struct user_memory *memory, __u64 size,
                                              __u64 address) {
    __u64 first = PAGE_SIZE - address % PAGE_SIZE;
    first = first < size ? first : size;
    __u64 second = size - first;
    if (!BOUNDED(first, MEMORY_MAX_FETCH + 1) || !BOUNDED(second, MEMORY_MAX_FETCH + 1))
        return false;
    return read_in_page(memory, memory->fetched, first, address) &&
           (second == 0 ||
            read_in_page(memory, (__u8 *)memory->fetched + first, second, address + first));
}

__noinline int memory_fetch(struct user_memory *memory, __u64 size, __u64 address) {
    return memory && read_across_pages(memory, size, address);
}

UNWIND_INLINE void memory_copy(void *memory, void *to, __u32 size, __u64 from) {
    const __u64 *fetched = ((struct user_memory *)memory)->fetched;
    __u64 mask = unwind_mask((__u32)memory_fetch(memory, size, from));
    if (size == 1)
        *(__u8 *)to = fetched[0] & mask;
    else if (size <= 4 * sizeof(__u64))
        for (__u32 i = 0; i < size / sizeof(__u64); i++)
            ((__u64 *)to)[i] = fetched[i] & mask;
    else /* this fills with zeros when it fails */
        bpf_probe_read_kernel(to, size, mask ? fetched : NULL);
}

/* A chunk never crosses a page, so it is readable whenever the word is. */
__noinline int memory_word(struct user_memory *memory, __u64 address, __u64 *word) {
    if (!memory || !word)
        return false;
    if (address % sizeof(*word) != 0) {
        bool is_read = read_across_pages(memory, sizeof(*word), address);
        *word = memory->fetched[0];
        return is_read;
    }

    __u64 chunk_at = address & ~(__u64)(MEMORY_CHUNK_SIZE - 1);
    if (memory->chunk_at != chunk_at) {
        memory->chunk_at = MEMORY_NO_CHUNK;
        if (!read_in_page(memory, memory->chunk, MEMORY_CHUNK_SIZE, chunk_at))
            return false;
        memory->chunk_at = chunk_at;
    }
    *word = memory->chunk[address % MEMORY_CHUNK_SIZE / sizeof(*word)];
    return true;
}

static __always_inline void memory_begin(struct user_memory *memory, __u64 root) {
    memory->root = root;
    memory->chunk_at = MEMORY_NO_CHUNK;
    for (int i = 0; i < MEMORY_REGIONS; i++)
        memory->regions[i].number = 0;
}
