#include "unwind/x86_64/stubs.h"

#include "unwind/gaps.h"
#include "unwind/x86_64/cfi_rule.h"
#include "unwind/x86_64/instruction.h"

#define ANY (-1) /* matches every byte */
#define ENDBR64 0xf3, 0x0f, 0x1e, 0xfa
#define SYSCALL 0x0f, 0x05
#define CODE(...) .code = {__VA_ARGS__}, .size = sizeof((int16_t[]){__VA_ARGS__}) / sizeof(int16_t)

#define MAX_ENTRY_INSTRUCTIONS 64

/* Offsets count from the match. A return address is looked up one byte early, so code that is
 * returned to without a call also claims the byte before it. */
struct stub_row {
    int8_t start;
    int8_t end;
    uint8_t kind;
    uint8_t depth;
};

struct stub {
    int16_t code[16];
    uint8_t size;
    uint8_t alignment;
    struct stub_row rows[4];
};

static const struct stub undescribed_stubs[] = {
    /* The return from a signal handler, in musl and Go: mov $15, %rax; syscall */
    {CODE(0x48, 0xc7, 0xc0, 15, 0, 0, 0, SYSCALL), .rows = {{-1, 9, UNWIND_SIGNAL}}},
    {CODE(0xb8, 15, 0, 0, 0, SYSCALL), .rows = {{-1, 7, UNWIND_SIGNAL}}},
    /* glibc's clone and clone3: syscall; test %rax, %rax; jl error; jz child; ret */
    {CODE(SYSCALL, 0x48, 0x85, 0xc0, 0x7c, ANY, 0x74, 1, 0xc3),
     .rows = {{0, 2, UNWIND_CFA, 8}, {2, 10, UNWIND_CLONE, 8}}},
    /* musl's clone: syscall; test %eax, %eax; jnz parent; xor %ebp, %ebp; pop %rdi; call *%r9 */
    {CODE(SYSCALL, 0x85, 0xc0, 0x75, 15, 0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1),
     .rows = {{2, 6, UNWIND_CLONE, 8}, {6, 21, UNWIND_END}, {21, 22, UNWIND_CFA, 8}}},
    /* Go's clone: mov $56, %eax; syscall; cmp $0, %rax; je child */
    {CODE(0xb8, 56, 0, 0, 0, SYSCALL, 0x48, 0x83, 0xf8, 0, 0x74, 5),
     .rows = {{7, 13, UNWIND_CLONE, 8}, {13, 18, UNWIND_CFA, 8}}},
    /* The bottom of a Boost.Context fiber: push %rbp; jmp *%rbx; xor %rdi, %rdi; call _exit */
    {CODE(0x55, 0xff, 0xe3, 0x48, 0x31, 0xff, 0xe8), .rows = {{0, 12, UNWIND_END}}},
    {CODE(0x55, 0xff, 0xe3, ENDBR64, 0x48, 0x31, 0xff, 0xe8), .rows = {{0, 16, UNWIND_END}}},
    /* The head of a PLT, entered with a symbol's number pushed: push GOT+8; jmp *GOT+16 */
    {CODE(0xff, 0x35, ANY, ANY, ANY, ANY, 0xff, 0x25), .alignment = 16,
     .rows = {{0, 6, UNWIND_CFA, 16}, {6, 16, UNWIND_CFA, 24}}},
};

/* The bottom of a makecontext stack, whose FDE describes an ordinary function:
 * mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
#define START_CONTEXT 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff
static const struct stub misdescribed_stubs[] = {
    {CODE(START_CONTEXT), .rows = {{-1, 26, UNWIND_END}}},
    {CODE(ENDBR64, START_CONTEXT), .rows = {{-1, 30, UNWIND_END}}},
};

static bool matches(const struct stub *stub, struct cursor code, uint64_t address) {
    if (cursor_left(&code) < stub->size)
        return false;
    for (uint8_t i = 0; i < stub->size; i++) {
        if (stub->code[i] != ANY && stub->code[i] != code.at[i])
            return false;
    }
    return !stub->alignment || address % stub->alignment == 0;
}

static void add_rows(struct table_builder *builder, const struct stub *stub, uint64_t address,
                     struct spans *rows) {
    for (const struct stub_row *row = stub->rows; row->kind != UNWIND_UNKNOWN; row++) {
        struct unwind_rule rule = {.kind = row->kind};
        if (row->depth) {
            rule = cfi_rule_at_depth(row->depth);
            rule.kind = row->kind;
        }
        spans_add(rows, address + (uint64_t)row->start, address + (uint64_t)row->end,
                  table_builder_rule(builder, &rule));
    }
}

static void search_gaps(struct table_builder *builder, struct spans *rows) {
    bool starts_stub[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(undescribed_stubs); i++)
        starts_stub[undescribed_stubs[i].code[0]] = true;

    CLEANUP(spans_clear) struct spans gaps = gaps_find(builder);
    VECTOR_FOREACH (gap, &gaps) {
        struct cursor code = image_at(&builder->image, gap->start);
        code = cursor_take(&code, gap->size);
        for (uint64_t at = gap->start; cursor_left(&code) > 0; at++, code.at++) {
            for (size_t i = 0; i < COUNT_OF(undescribed_stubs) && starts_stub[*code.at]; i++) {
                if (matches(&undescribed_stubs[i], code, at))
                    add_rows(builder, &undescribed_stubs[i], at, rows);
            }
        }
    }
}

static void search_functions(struct table_builder *builder, struct spans *rows) {
    VECTOR_FOREACH (function, &builder->functions) {
        for (size_t i = 0; i < COUNT_OF(misdescribed_stubs); i++) {
            const struct stub *stub = &misdescribed_stubs[i];
            if (function->size == (uint32_t)stub->rows[0].end &&
                matches(stub, image_at(&builder->image, function->start), function->start))
                add_rows(builder, stub, function->start, rows);
        }
    }
}

/* The end of the straight run of instructions at the entry point. musl's calls the function that
 * directly follows it. */
static uint64_t find_entry_end(const struct image *image) {
    uint64_t at = image->entry;
    struct instruction instruction;
    for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS && instruction_decode(&instruction, image, at);
         i++) {
        if (instruction.flow == FLOW_RETURN)
            return image->entry;
        at += instruction.length;
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_HALT)
            break;
        if (instruction.flow == FLOW_CALL && instruction.target >= at &&
            instruction_skip_padding(image, at, instruction.target) == instruction.target)
            break;
    }
    return at;
}

static void add_entry(struct table_builder *builder, struct spans *rows) {
    const struct image *image = &builder->image;
    if (!image->entry || !image_is_code(image, image->entry, image->entry + 1) ||
        !image_is_program(image))
        return;
    const struct span *function = spans_find(&builder->functions, image->entry);
    uint64_t end = function ? span_end(function) : find_entry_end(image);
    spans_add(rows, image->entry, end, RULE_END);

    struct spans functions = {0};
    spans_add(&functions, image->entry, end, 0);
    spans_fill(&builder->functions, &functions);
}

void stubs_add(struct table_builder *builder) {
    struct spans rows = {0};
    search_gaps(builder, &rows);
    search_functions(builder, &rows);
    add_entry(builder, &rows);
    spans_override(&builder->rows, &rows);
}
