/* Compiles a binary's CFI, Go table and bare code, and walks a stack by each row of the result. */
#include <string.h>

#include "bpf/arch/unwind.h"
#include "unwind/compile.h"
#include "unwind/cursor.h"
#include "util/alloc.h"

enum {
    MAX_WALKS = 256,
    MAX_DEPTH = 4
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition)
        abort();
}

static __u32 read_table(void *context, __u32 index) {
    const struct unwind_table *table = context;
    require(index < table->layout.word_count);
    return table->words[index];
}

/* The input is the thread's memory too, over and over, with a hole after each copy. */
static bool read_memory(void *context, __u64 address, __u64 *word) {
    const struct cursor *input = context;
    struct cursor at = cursor_from(*input, address % (cursor_left(input) + 64));
    *word = cursor_unsigned(&at, sizeof(*word));
    return !at.failed;
}

static void walk(struct unwind_table *table, struct cursor *input, uint64_t file_offset) {
    struct unwind_state state = {.ip = file_offset, .known = UINT16_MAX, .exact = true};
    for (int reg = 0; reg < UNWIND_REGISTERS; reg++)
        state.regs[reg] = file_offset * 8 + (uint64_t)reg * 8;

    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        uint64_t offset = unwind_frame_address(&state) % cursor_left(input);
        size_t number = unwind_find_rule(&table->layout, read_table, table, offset);
        require(number < table->layout.pages_at / UNWIND_RULE_WORDS);
        struct unwind_rule rule;
        memcpy(&rule, &table->words[number * UNWIND_RULE_WORDS], sizeof(rule));
        if (unwind_step(&state, &rule, read_memory, input) != UNWIND_STEPPED)
            return;
    }
}

static void check_rows(struct unwind_table *table, struct cursor *input) {
    const struct unwind_layout *layout = &table->layout;
    size_t walks = 0;
    for (uint32_t page = 0; page < layout->page_count; page++) {
        uint32_t first = read_table(table, layout->pages_at + page);
        uint32_t end = read_table(table, layout->pages_at + page + 1);
        for (uint32_t i = first; i < end; i++) {
            uint32_t row = read_table(table, i);
            uint64_t offset = UNWIND_ROW_OFFSET(row);
            require(i == first ? offset == 0 : offset > UNWIND_ROW_OFFSET(table->words[i - 1]));
            offset += (uint64_t)(layout->first_page + page) << UNWIND_PAGE_SHIFT;
            require(unwind_find_rule(layout, read_table, table, offset) == UNWIND_ROW_RULE(row));
            if (walks++ < MAX_WALKS)
                walk(table, input, offset);
        }
    }
}

static void check_functions(const struct unwind_table *table) {
    uint64_t previous_end = 0;
    for (size_t i = 0; i < table->function_count; i++) {
        require(previous_end <= table->functions[i].start);
        require(table->functions[i].start < table->functions[i].end);
        previous_end = table->functions[i].end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    elf_version(EV_CURRENT);
    CLEANUP(freep) char *copy = xmemdup(data, size);
    Elf *elf = elf_memory(copy, size);
    CLEANUP(unwind_table_clear) struct unwind_table table = {0};
    if (elf && unwind_table_compile(elf, NULL, &table) == 0) {
        check_rows(&table, &(struct cursor){data, data + size});
        check_functions(&table);
    }
    elf_end(elf);
    return 0;
}
