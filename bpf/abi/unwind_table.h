/* A binary's unwind table: written by the index worker, walked in the kernel.
 *
 * The table is an array of 32-bit words, addressed by file offset rather than ELF address, so the
 * kernel needs nothing but a mapping's start and offset to use it.
 *
 *   rules   struct unwind_rule each, from word 0. Rule 0 is UNWIND_UNKNOWN.
 *   pages   page_count + 1 words. The rows of the file's 4 KiB page first_page + i are the words
 *           from pages[i] up to pages[i + 1], counted from the start of the table.
 *   rows    UNWIND_ROW(offset in the page, rule), ascending. A row holds until the next one. A page
 *           has a row at offset 0, or no rows, which means rule 0 throughout. */
#pragma once

#include <linux/types.h>

#define UNWIND_PAGE_SHIFT 12
#define UNWIND_PAGE_MASK ((1U << UNWIND_PAGE_SHIFT) - 1)
#define UNWIND_RULE_BITS 20
#define UNWIND_RULE_WORDS ((__u64)8)

#define UNWIND_ROW(page_offset, rule) ((__u32)(page_offset) << UNWIND_RULE_BITS | (__u32)(rule))
#define UNWIND_ROW_OFFSET(row) ((row) >> UNWIND_RULE_BITS)
#define UNWIND_ROW_RULE(row) ((row) & ((1U << UNWIND_RULE_BITS) - 1))

struct unwind_layout {
    __u32 first_page;
    __u32 page_count;
    __u32 pages_at; /* the word at which pages starts */
    __u32 word_count;
};

/* Returns word `index` of a table, or 0 if there is none. */
typedef __u32 (*unwind_word_fn)(void *table, __u32 index);

/* Returns the number of the rule in force at `file_offset`. */
static inline __attribute__((always_inline)) __u32
unwind_find_rule(const struct unwind_layout *layout, unwind_word_fn word, void *table,
                 __u64 file_offset) {
    __u64 page = (file_offset >> UNWIND_PAGE_SHIFT) - layout->first_page;
    if (page >= layout->page_count)
        return 0;

    __u32 first = word(table, layout->pages_at + (__u32)page);
    __u32 count = word(table, layout->pages_at + (__u32)page + 1) - first;
    if (count == 0)
        return 0;

    /* The choice of half is arithmetic: with a branch the verifier would follow 2^12 paths. */
    __u64 limit = UNWIND_ROW(file_offset & UNWIND_PAGE_MASK, (1U << UNWIND_RULE_BITS) - 1);
    for (int i = 0; i < UNWIND_PAGE_SHIFT && count > 1; i++) {
        __u32 half = count / 2;
        __s64 beyond = (__s64)(limit - word(table, first + half)) >> 63;
        __asm__ volatile("" : "+r"(beyond));
        first += half & ~(__u32)beyond;
        count -= half;
    }
    return UNWIND_ROW_RULE(word(table, first));
}
