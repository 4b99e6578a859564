#include "binary.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "util/alloc.h"

void binary_load(struct binary *binary, char *bytes, size_t size) {
    elf_version(EV_CURRENT);
    binary->bytes = bytes;
    binary->elf = elf_memory(bytes, size);
    assert_int_equal(image_init(&binary->image, binary->elf), 0);
    assert_int_equal(unwind_table_compile(binary->elf, NULL, &binary->table), 0);
}

char *binary_read(const char *path, size_t *size) {
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    struct stat status = {0};
    if (!file || fstat(fileno(file), &status) < 0)
        fail_msg("cannot read %s", path);
    *size = (size_t)status.st_size;
    char *bytes = xcalloc(1, *size);
    assert_int_equal(fread(bytes, 1, *size, file), *size);
    return bytes;
}

void binary_open(struct binary *binary, const char *path) {
    size_t size = 0;
    char *bytes = binary_read(path, &size);
    binary_load(binary, bytes, size);
}

void binary_close(struct binary *binary) {
    unwind_table_clear(&binary->table);
    elf_end(binary->elf);
    free(binary->bytes);
}

static __u32 read_word(void *context, __u32 index) {
    const struct unwind_table *table = context;
    assert_true(index < table->layout.word_count);
    return table->words[index];
}

struct unwind_rule binary_rule_at_offset(const struct binary *binary, uint64_t file_offset) {
    const struct unwind_table *table = &binary->table;
    size_t number = unwind_find_rule(&table->layout, read_word, (void *)table, file_offset);
    assert_true(number < table->layout.pages_at / UNWIND_RULE_WORDS);
    struct unwind_rule rule;
    memcpy(&rule, &table->words[number * UNWIND_RULE_WORDS], sizeof(rule));
    return rule;
}

struct unwind_rule binary_rule_at(const struct binary *binary, uint64_t address) {
    struct cursor code = image_at(&binary->image, address);
    assert_false(code.failed);
    return binary_rule_at_offset(binary, (uint64_t)(code.at - binary->image.file.at));
}
