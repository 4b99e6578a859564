#include <bpf/bpf.h>
#include <inttypes.h>
#include <string.h>

#include "binary/kallsyms.h"
#include "binary_lab.h"

static const char listing[] = "0000000000001000 A fixed_percpu_data\n"
                              "ffffffff81000000 T _stext\n"
                              "ffffffff81000000 T startup_64\n"
                              "ffffffff81000100 t __pfx_finish_task_switch.isra.0\n"
                              "ffffffff81000110 t finish_task_switch.cold\n"
                              "ffffffff81000150 t finish_task_switch.isra.0\n"
                              "ffffffff81000200 T __ia32_sys_getpid\n"
                              "ffffffff81000200 T __x64_sys_getpid\n"
                              "ffffffff81000300 T __memcpy\n"
                              "ffffffff81000300 W memcpy\n"
                              "ffffffff81000400 T _etext\n"
                              "ffffffff82000000 D jiffies\n"
                              "ffffffffc0005100 t ext4_last\t[ext4]\n"
                              "ffffffffc00050f0 t __pfx_ext4_last\t[ext4]\n"
                              "ffffffffc0003000 t ext4_first\t[ext4]\n"
                              "ffffffffc0020000 d ext4_data\t[ext4]\n"
                              "ffffffffc0030000 t xfs_only\t[xfs]\n"
                              "ffffffffc0040008 t bpf_prog_0123456789abcdef_one\t[bpf]\n"
                              "ffffffffc0040808 t bpf_prog_0123456789abcdef_two\t[bpf]\n";

static void assert_name(const struct kallsyms *symbols, uint64_t address, const char *expected) {
    char buffer[KALLSYMS_NAME_SIZE];
    const char *name = kallsyms_name(symbols, address, buffer);
    assert_string_equal(name ? name : "?", expected);
}

static void test_functions_and_the_gaps_between_them(void **state UNUSED) {
    static const struct {
        uint64_t address;
        const char *name;
    } cases[] = {
        {0x1000, "?"},
        {0xffffffff80ffffff, "?"},
        {0xffffffff81000000, "startup_64"},
        {0xffffffff810000ff, "startup_64"},
        {0xffffffff81000100, "?"},
        {0xffffffff81000110, "finish_task_switch"},
        {0xffffffff810001ff, "finish_task_switch"},
        {0xffffffff81000200, "__x64_sys_getpid"},
        {0xffffffff810003ff, "memcpy"},
        {0xffffffff81000400, "?"},
        {0xffffffff82000000, "?"},
        {0xffffffffc00050ef, "ext4_first"},
        {0xffffffffc00050f0, "?"},
        {0xffffffffc0005100, "ext4_last"},
        {0xffffffffc0006000, "?"},
        {0xffffffffc0030010, "xfs_only"},
        {0xffffffffc0031000, "?"},
        {0xffffffffc0040010, "bpf_prog_0123456789abcdef_one"},
        {0xffffffffc0040400, "?"},
        {UINT64_MAX, "?"},
    };
    shell("printf '%s' >list", listing);
    CLEANUP(kallsyms_freep) struct kallsyms *symbols = NULL;
    assert_int_equal(kallsyms_load("list", &symbols), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_name(symbols, cases[i].address, cases[i].name);
}

static void test_many_names_with_shared_beginnings(void **state UNUSED) {
    const uint64_t base = 0xffffffff81000000;
    shell("seq 3000 | awk '{ printf \"ffffffff81%%06x T function_%%d\\n\", $1 * 256, $1 * 7 }"
          " $1 %% 3 { printf \"ffffffff81%%06x t __pfx_next\\n\", $1 * 256 + 240 }' >list");
    CLEANUP(kallsyms_freep) struct kallsyms *symbols = NULL;
    assert_int_equal(kallsyms_load("list", &symbols), 0);
    for (uint64_t i = 1; i <= 3000; i++) {
        char name[32];
        snprintf(name, sizeof(name), "function_%" PRIu64, i * 7);
        assert_name(symbols, base + i * 256, name);
        assert_name(symbols, base + i * 256 + 255, i % 3 ? "?" : name);
    }
}

static void test_bpf_program_ends_where_the_kernel_says(void **state UNUSED) {
    struct bpf_insn code[200];
    for (size_t i = 0; i < COUNT_OF(code); i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1};
    code[COUNT_OF(code) - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    CLEANUP(closep)
    int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "long", "GPL", code, COUNT_OF(code), NULL);
    uint64_t start = 0;
    struct bpf_prog_info info = {.nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&start};
    if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof(info)}) != 0 || !start) {
        print_message("needs root and BPF\n");
        skip();
    }

    shell("printf '%" PRIx64 " t bpf_prog_long\t[bpf]\n' >list", start);
    CLEANUP(kallsyms_freep) struct kallsyms *symbols = NULL;
    assert_int_equal(kallsyms_load("list", &symbols), 0);
    assert_name(symbols, start + info.jited_prog_len - 1, "bpf_prog_long");
    assert_name(symbols, start + info.jited_prog_len, "?");
}

static void test_hidden_addresses(void **state UNUSED) {
    shell("printf '%s' | sed 's/^[0-9a-f]*/0000000000000000/' >list", listing);
    struct kallsyms *symbols;
    assert_int_equal(kallsyms_load("list", &symbols), -EPERM);
    assert_int_equal(kallsyms_load("missing", &symbols), -ENOENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(test_functions_and_the_gaps_between_them),
        LAB_TEST(test_many_names_with_shared_beginnings),
        LAB_TEST(test_bpf_program_ends_where_the_kernel_says),
        LAB_TEST(test_hidden_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
