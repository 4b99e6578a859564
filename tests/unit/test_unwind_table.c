/* Compiled tables against libdw's reading of the same CFI, and against each other. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "bpf/arch/x86_64/unwind_step.h"
#include "unwind/binary.h"
#include "unwind/cfi.h"
#include "unwind/gopclntab.h"
#include "unwind/x86_64/instruction.h"

#define LIBRARIES "/usr/lib/x86_64-linux-gnu/"
#define PROGRAMS "tests/programs/"
#define RIP UNWIND_REGISTERS

/* Both sides run on a made-up machine, whose registers and memory all hold different values. */
static uint64_t made_up_register(uint64_t reg, uint64_t ip) {
    return reg == RIP ? ip : (reg + 1) * 0x1234567000;
}

static bool read_made_up_memory(UNUSED void *memory, __u64 address, __u64 *word) {
    *word = (address ^ address >> 29) * 0x9e3779b97f4a7c15 | 1;
    return true;
}

static uint64_t load(uint64_t address) {
    __u64 word = 0;
    read_made_up_memory(NULL, address, &word);
    return word;
}

static uint64_t apply_operator(uint8_t atom, uint64_t a, uint64_t b) {
    switch (atom) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_shl:
        return a << (b & 63);
    default:
        assert_int_equal(atom, DW_OP_ge);
        return (int64_t)a >= (int64_t)b;
    }
}

/* Gives the value of an expression, or with `is_location` the value that is at that location. */
static uint64_t evaluate(const Dwarf_Op *ops, size_t count, uint64_t ip, uint64_t cfa,
                         bool is_location) {
    uint64_t stack[16] = {0};
    size_t top = 0;
    for (const Dwarf_Op *op = ops; op < ops + count && top < COUNT_OF(stack) - 1; op++) {
        if (op->atom == DW_OP_regx)
            return made_up_register(op->number, ip);
        if (op->atom == DW_OP_stack_value)
            return stack[top];
        if (op->atom == DW_OP_call_frame_cfa) {
            stack[++top] = cfa;
        } else if (op->atom == DW_OP_bregx) {
            stack[++top] = made_up_register(op->number, ip) + op->number2;
        } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
            stack[++top] = made_up_register(op->atom - DW_OP_breg0, ip) + op->number;
        } else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
            stack[++top] = op->atom - DW_OP_lit0;
        } else if (op->atom == DW_OP_plus_uconst) {
            stack[top] += op->number;
        } else if (op->atom == DW_OP_deref) {
            stack[top] = load(stack[top]);
        } else if (top >= 2) {
            top--;
            stack[top] = apply_operator(op->atom, stack[top], stack[top + 1]);
        }
    }
    return is_location ? load(stack[top]) : stack[top];
}

/* The caller's value of a register according to libdw. False if it says that there is none. */
static bool recover(Dwarf_Frame *frame, int reg, uint64_t ip, uint64_t *value) {
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
    uint64_t cfa = evaluate(ops, count, ip, 0, false);

    Dwarf_Op room[3];
    assert_int_equal(dwarf_frame_register(frame, reg, room, &ops, &count), 0);
    *value = count ? evaluate(ops, count, ip, cfa, true) : made_up_register((uint64_t)reg, ip);
    return count > 0 || reg != RIP;
}

struct tally {
    size_t rows;
    size_t inexpressible; /* rows that stop the walk, or lose a register */
};

static void compare_at(const struct binary *binary, Dwarf_Frame *frame, uint64_t ip,
                       struct tally *tally) {
    struct unwind_state state = {.ip = ip, .known = UINT16_MAX, .exact = true};
    for (int reg = 0; reg < UNWIND_REGISTERS; reg++)
        state.regs[reg] = made_up_register((uint64_t)reg, ip);
    struct unwind_rule rule = binary_rule_at(binary, ip);
    assert_int_not_equal(rule.kind, UNWIND_UNKNOWN);
    enum unwind_result result = unwind_step(&state, &rule, read_made_up_memory, NULL);

    uint64_t expected = 0;
    assert_int_equal(result == UNWIND_FINISHED, !recover(frame, RIP, ip, &expected));
    if (result != UNWIND_STEPPED) {
        tally->inexpressible += result == UNWIND_FAILED;
        return;
    }
    if (state.ip != expected)
        fail_msg("the return address differs at %#" PRIx64, ip);
    for (int i = -1; i < UNWIND_SAVED_COUNT; i++) {
        int reg = i < 0 ? UNWIND_RSP : UNWIND_SAVED_REGISTER(i);
        __u64 found = 0;
        recover(frame, reg, ip, &expected);
        if (!unwind_get(&state, (__u8)reg, read_made_up_memory, NULL, &found))
            tally->inexpressible++;
        else if (found != expected)
            fail_msg("register %d differs at %#" PRIx64, reg, ip);
    }
}

/* The table as the CFI gives it, before any repairs. */
static void compile_cfi_alone(struct binary *binary) {
    CLEANUP(table_builder_clear) struct table_builder builder = {0};
    assert_int_equal(table_builder_init(&builder, binary->elf), 0);
    cfi_add_eh_frame(&builder);
    unwind_table_clear(&binary->table);
    assert_int_equal(table_builder_pack(&builder, &binary->table), 0);
}

/* libdw is asked about every byte outside its rows too, so no FDE can go missing unseen. */
static void test_every_row_agrees_with_libdw(void **state) {
    CLEANUP(binary_close) struct binary binary = {0};
    binary_open(&binary, *state);
    compile_cfi_alone(&binary);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(binary.elf);

    struct tally tally = {0};
    const struct unwind_table *table = &binary.table;
    uint64_t last = table->functions[table->function_count - 1].end;
    for (uint64_t at = table->functions[0].start, end = 0; at < last; at = end) {
        CLEANUP(freep) Dwarf_Frame *frame = NULL;
        end = at + 1;
        if (dwarf_cfi_addrframe(cfi, at, &frame) != 0) {
            assert_int_equal(binary_rule_at(&binary, at).kind, UNWIND_UNKNOWN);
            continue;
        }
        dwarf_frame_info(frame, NULL, &end, NULL);
        compare_at(&binary, frame, at, &tally);
        compare_at(&binary, frame, end - 1, &tally);
        tally.rows++;
    }
    dwarf_cfi_end(cfi);
    assert_in_range(tally.rows, 20000, SIZE_MAX);
    assert_in_range(tally.inexpressible, 0, 20); /* longjmp and setcontext */
}

static bool is_same_frame(const struct unwind_rule *a, const struct unwind_rule *b) {
    return a->kind == b->kind && a->base == b->base && a->offset == b->offset;
}

/* Counts the instructions to which `other` gives another depth than `binary`, and no rule. */
static void count_differences(const struct binary *binary, const struct binary *other,
                              size_t counts[3]) {
    for (size_t i = 0; i < binary->table.function_count; i++) {
        const struct unwind_function *function = &binary->table.functions[i];
        struct instruction instruction;
        for (uint64_t at = function->start;
             at < function->end && instruction_decode(&instruction, &binary->image, at);
             at += instruction.length) {
            struct unwind_rule a = binary_rule_at(binary, at);
            struct unwind_rule b = binary_rule_at(other, at);
            if (instruction.is_padding || a.kind != UNWIND_CFA)
                continue;
            counts[0]++;
            counts[1] += b.kind == UNWIND_CFA && a.base == b.base && !is_same_frame(&a, &b);
            counts[2] += b.kind == UNWIND_STOP || b.kind == UNWIND_UNKNOWN;
        }
    }
}

/* Opens a copy that has no section headers, and no segments of type `hidden`. */
static void open_without_sections(struct binary *binary, const char *path, uint32_t hidden) {
    size_t size = 0;
    char *bytes = binary_read(path, &size);
    Elf64_Ehdr *header = (void *)bytes;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    Elf64_Phdr *segments = (void *)(bytes + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == hidden)
            segments[i].p_type = PT_NULL;
    }
    binary_load(binary, bytes, size);
}

static void test_analysis_rediscovers_the_cfi(UNUSED void **state) {
    if (!instruction_has_decoder)
        skip();
    CLEANUP(binary_close) struct binary described = {0};
    CLEANUP(binary_close) struct binary bare = {0};
    binary_open(&described, LIBRARIES "libstdc++.so.6");
    open_without_sections(&bare, LIBRARIES "libstdc++.so.6", PT_GNU_EH_FRAME);

    size_t counts[3] = {0};
    count_differences(&described, &bare, counts);
    assert_in_range(counts[0], 100000, SIZE_MAX);
    assert_in_range(counts[1], 0, counts[0] / 10000);
    assert_in_range(counts[2], 0, counts[0] / 10); /* what only exceptions reach */
}

static void assert_same_rules(const struct binary *binary, const struct binary *other) {
    assert_in_range(binary->table.function_count, 10, SIZE_MAX);
    for (size_t i = 0; i < binary->table.function_count; i++) {
        const struct unwind_function *function = &binary->table.functions[i];
        for (uint64_t at = function->start; at < function->end; at += 7) {
            struct unwind_rule a = binary_rule_at(binary, at);
            struct unwind_rule b = binary_rule_at(other, at);
            if (a.kind != UNWIND_STOP && memcmp(&a, &b, sizeof(a)) != 0)
                fail_msg("the rules differ at %#" PRIx64, at);
        }
    }
}

static void test_section_headers_are_not_needed(void **state) {
    if (access(*state, R_OK) < 0)
        skip();
    CLEANUP(binary_close) struct binary whole = {0};
    CLEANUP(binary_close) struct binary headless = {0};
    binary_open(&whole, *state);
    open_without_sections(&headless, *state, PT_NULL);
    assert_same_rules(&whole, &headless);
}

/* A compressed .debug_frame gives the same rules from another file as from the binary itself. */
static void test_debug_frame_of_a_debug_file(UNUSED void **state) {
    CLEANUP(binary_close) struct binary debug = {0};
    CLEANUP(binary_close) struct binary stripped = {0};
    binary_open(&debug, PROGRAMS "scenes-debug-frame");
    open_without_sections(&stripped, PROGRAMS "scenes-debug-frame", PT_NULL);

    CLEANUP(table_builder_clear) struct table_builder builder = {0};
    assert_int_equal(table_builder_init(&builder, stripped.elf), 0);
    size_t size = 0;
    CLEANUP(freep) char *bytes = binary_read(PROGRAMS "scenes-debug-frame", &size);
    Elf *still_compressed = elf_memory(bytes, size);
    cfi_add_debug_frame(&builder, still_compressed);
    elf_end(still_compressed);
    unwind_table_clear(&stripped.table);
    assert_int_equal(table_builder_pack(&builder, &stripped.table), 0);
    assert_same_rules(&stripped, &debug);
}

static void test_go_functions_have_names(UNUSED void **state) {
    if (access(PROGRAMS "scenes-go", R_OK) < 0)
        skip();
    CLEANUP(binary_close) struct binary binary = {0};
    binary_open(&binary, PROGRAMS "scenes-go");
    struct gopclntab table;
    assert_true(gopclntab_open(&table, binary.elf));

    int found = 0;
    for (struct go_function function; gopclntab_next(&table, &function);) {
        if (strcmp(function.name, "runtime.goexit") == 0)
            found += binary_rule_at(&binary, function.start).kind == UNWIND_END;
        if (strcmp(function.name, "main.outgrowStack") == 0)
            found += binary_rule_at(&binary, (function.start + function.end) / 2).offset > 4000;
    }
    assert_int_equal(found, 2);
}

static void test_only_programs_end_at_their_entry(UNUSED void **state) {
    CLEANUP(binary_close) struct binary loader = {0};
    binary_open(&loader, LIBRARIES "ld-linux-x86-64.so.2");
    uint64_t after_first_call = loader.image.entry + 8;
    /* The loader's entry has no unwind data, so only its instructions tell where it ends. */
    enum unwind_kind kind = instruction_has_decoder ? UNWIND_END : UNWIND_STOP;
    assert_int_equal(binary_rule_at(&loader, loader.image.entry).kind, kind);
    assert_int_equal(binary_rule_at(&loader, after_first_call).kind, kind);

    size_t size = 0;
    char *bytes = binary_read(LIBRARIES "libgmp.so.10", &size);
    CLEANUP(binary_close) struct binary library = {0};
    binary_open(&library, LIBRARIES "libgmp.so.10");
    uint64_t function = library.table.functions[library.table.function_count / 2].start;
    ((Elf64_Ehdr *)(void *)bytes)->e_entry = function;
    CLEANUP(binary_close) struct binary with_entry = {0};
    binary_load(&with_entry, bytes, size);
    assert_int_equal(binary_rule_at(&with_entry, function).kind, UNWIND_CFA);
}

static void test_other_machines_are_refused(UNUSED void **state) {
    size_t size = 0;
    CLEANUP(freep) char *bytes = binary_read(PROGRAMS "scenes", &size);
    ((Elf64_Ehdr *)(void *)bytes)->e_machine = EM_AARCH64;
    Elf *elf = elf_memory(bytes, size);
    struct unwind_table table = {0};
    assert_int_equal(unwind_table_compile(elf, NULL, &table), -ENOEXEC);
    elf_end(elf);
}

#define TEST_ON(test, directory, file)                                                             \
    { #test ": " file, test, .initial_state = directory file }

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON(test_every_row_agrees_with_libdw, LIBRARIES, "libc.so.6"),
        TEST_ON(test_every_row_agrees_with_libdw, LIBRARIES, "libstdc++.so.6"),
        TEST_ON(test_every_row_agrees_with_libdw, LIBRARIES, "libcrypto.so.3"),
        TEST_ON(test_section_headers_are_not_needed, LIBRARIES, "libc.so.6"),
        TEST_ON(test_section_headers_are_not_needed, PROGRAMS, "scenes-go"),
        cmocka_unit_test(test_analysis_rediscovers_the_cfi),
        cmocka_unit_test(test_debug_frame_of_a_debug_file),
        cmocka_unit_test(test_go_functions_have_names),
        cmocka_unit_test(test_only_programs_end_at_their_entry),
        cmocka_unit_test(test_other_machines_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
