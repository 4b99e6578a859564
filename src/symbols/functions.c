#include "symbols/functions.h"

#include "symbols/demangle.h"
#include "symbols/plt.h"
#include "unwind/gopclntab.h"
#include "util/compare.h"

/* Between the last two lie the symbols with a size. Of those that overlap, the smallest wins. */
#define PRIORITY_UNNAMED 0
#define PRIORITY_UNSIZED 1
#define PRIORITY_EXACT UINT32_MAX

struct reader {
    const struct object *object;
    const struct unwind_table *unwind;
    struct names *names;
    claim_vector claims;
};

static void add_claim(struct reader *reader, uint64_t start, uint64_t end, uint32_t value,
                      uint32_t priority) {
    uint64_t base = reader->object->code_base;
    if (value && object_holds_code(reader->object, start, end))
        VECTOR_PUSH(&reader->claims, (struct claim){(uint32_t)(start - base),
                                                    (uint32_t)(end - base), value, priority});
}

static void add_unnamed(struct reader *reader) {
    for (size_t i = 0; i < reader->unwind->function_count; i++) {
        const struct unwind_function *function = &reader->unwind->functions[i];
        uint32_t start = (uint32_t)(function->start - reader->object->code_base);
        add_claim(reader, function->start, function->end, start | FUNCTION_UNNAMED,
                  PRIORITY_UNNAMED);
    }
}

static const struct unwind_function *first_ending_after(const struct unwind_table *unwind,
                                                        uint64_t address) {
    size_t ended = COUNT_LEADING(unwind->function_count, i, unwind->functions[i].end <= address);
    return ended < unwind->function_count ? &unwind->functions[ended] : NULL;
}

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* A symbol without a size gets the extent of its unwind data. Failing that it reaches to the next
 * known function, but only if no stripped one can lie in between. */
static uint64_t infer_end(const struct reader *reader, const symbol_vector *symbols,
                          const struct symbol *symbol) {
    const struct symbol *next = symtab_at_or_after(symbols, symbol->address + 1);
    uint64_t limit = smaller(symbol->section_end, next ? next->address : UINT64_MAX);
    const struct unwind_function *known = first_ending_after(reader->unwind, symbol->address);
    if (known && known->start <= symbol->address)
        return smaller(limit, known->end);
    if (!symbol->neighbours)
        return symbol->address;
    return smaller(limit, known ? known->start : UINT64_MAX);
}

static void add_symbols(struct reader *reader, const symbol_vector *symbols) {
    VECTOR_FOREACH (symbol, symbols) {
        char text[DEMANGLED_SIZE];
        uint32_t name = names_add(reader->names, demangle(symbol->name, text));
        if (symbol->size > 0)
            add_claim(reader, symbol->address, symbol->address + symbol->size, name,
                      PRIORITY_EXACT - (uint32_t)symbol->size);
        else
            add_claim(reader, symbol->address, infer_end(reader, symbols, symbol), name,
                      PRIORITY_UNSIZED);
    }
}

static void add_stubs(struct reader *reader, const symbol_vector *symbols) {
    symbol_vector stubs = {0};
    plt_read(reader->object->binary, symbols, &stubs);
    VECTOR_FOREACH (stub, &stubs) {
        char target[DEMANGLED_SIZE];
        char text[DEMANGLED_SIZE + sizeof("@plt")];
        snprintf(text, sizeof(text), "%s@plt", demangle(stub->name, target));
        add_claim(reader, stub->address, stub->address + stub->size, names_add(reader->names, text),
                  PRIORITY_EXACT);
    }
    VECTOR_CLEAR(&stubs);
}

/* These are preferred to Go's symbols, where a function `cold` looks like a clone suffix. */
static void add_go_functions(struct reader *reader) {
    struct gopclntab table;
    if (!gopclntab_open(&table, reader->object->binary->elf))
        return;
    for (struct go_function function; gopclntab_next(&table, &function);) {
        char text[DEMANGLED_SIZE];
        snprintf(text, sizeof(text), "%s", function.name);
        add_claim(reader, function.start, function.end, names_add(reader->names, text),
                  PRIORITY_EXACT);
    }
}

static void add_named(struct reader *reader) {
    const struct object *object = reader->object;
    CLEANUP(elf_file_freep)
    struct elf_file *mini = object->debug ? NULL : elf_file_open_minidebug(object->binary);
    symbol_vector symbols = {0};
    symtab_read(object->binary, &symbols);
    symtab_read(object->debug, &symbols);
    symtab_read(mini, &symbols);
    symtab_merge_aliases(&symbols);

    add_symbols(reader, &symbols);
    add_stubs(reader, &symbols);
    add_go_functions(reader);
    VECTOR_CLEAR(&symbols);
}

void functions_read(const struct object *object, const struct unwind_table *unwind,
                    struct names *names, step_vector *steps) {
    struct reader reader = {.object = object, .unwind = unwind, .names = names};
    add_unnamed(&reader);
    if (names)
        add_named(&reader);
    steps_append(steps, &reader.claims);
    VECTOR_CLEAR(&reader.claims);
}
