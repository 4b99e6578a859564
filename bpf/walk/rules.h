/* Finds the rule for a frame, in the tables that user space has loaded. */
#pragma once

#include "bpf/abi/maps.h"
#include "bpf/walk/walk.h"

static __always_inline struct table_line *table_line(const struct table_place *table, __u32 word) {
    __u32 index = table->first_line + word / TABLE_LINE_WORDS;
    __u32 key = table->chunk;
    if (key == 0)
        return bpf_map_lookup_elem(&first_chunk, &index);
    void *chunk = bpf_map_lookup_elem(&table_chunks, &key);
    return chunk ? bpf_map_lookup_elem(chunk, &index) : NULL;
}

__noinline __u32 table_word(const struct table_place *table, __u32 index) {
    struct table_line *line = table ? table_line(table, index) : NULL;
    return line ? line->words[index % TABLE_LINE_WORDS] : 0;
}

static __always_inline __u32 table_word_of(void *table, __u32 index) {
    return table_word(table, index);
}

static __always_inline __u64 rule_seal(__u64 frame_hash, const union rule_words *rule) {
    for (__u32 i = 0; i < sizeof(rule->words) / sizeof(__u64); i++) {
        frame_hash = (frame_hash ^ rule->words[i]) * 0x9fb21c651e98df25ULL;
        frame_hash ^= frame_hash >> 32;
    }
    return frame_hash;
}

__noinline int table_search(struct table_place *table, __u64 frame, union rule_words *rule) {
    if (!table || !rule)
        return false;
    __u32 word = unwind_find_rule(&table->layout, table_word_of, table, FRAME_OFFSET(frame)) *
                 UNWIND_RULE_WORDS;
    struct table_line *line = table_line(table, word);
    if (!line)
        return false;
    *rule = *(union rule_words *)&line->words[word & UNWIND_RULE_WORDS];
    return true;
}

/* A walk's time goes to cache misses, so each entry of the cache has the rule itself. CPUs share
 * the entries with no lock: one that is half written does not match its seal. */
UNWIND_INLINE bool table_find_rule(struct table_place *table, __u64 frame, union rule_words *rule,
                                   bool worth_keeping) {
    __u64 hash = hash_mix(1, frame);
    __u32 place = hash % RULE_CACHE_SIZE;
    struct cached_rule *cached = bpf_map_lookup_elem(&rule_cache, &place);
    if (!cached)
        return false;
    *rule = *(union rule_words *)cached->words;
    __asm__ volatile("" ::: "memory"); /* the seal must be checked against this very copy */
    if (cached->seal == rule_seal(hash, rule))
        return true;
    if (!table_search(table, frame, rule))
        return false;
    if (worth_keeping) {
        *(union rule_words *)cached->words = *rule;
        cached->seal = rule_seal(hash, rule);
    }
    return true;
}
