/* What user space runs to find the scheduler's code and the kernel's own unwind table. */
#include "bpf/arch/kernel.h"

/* 0 for a symbol that the kernel lacks or hides. */
#define ADDRESS_OF(symbol)                                                                         \
    ({                                                                                             \
        static const char name[] = symbol;                                                         \
        __u64 address = 0;                                                                         \
        bpf_kallsyms_lookup_name(name, sizeof(name), 0, &address);                                 \
        address;                                                                                   \
    })

SEC("syscall")
int find_code(void *context) {
    struct kernel_code *code = &control.kernel_code;
    code->row_addresses = ADDRESS_OF(KERNEL_ROW_ADDRESSES_SYMBOL);
    code->row_addresses_end = ADDRESS_OF(KERNEL_ROW_ADDRESSES_END_SYMBOL);
    code->rows = ADDRESS_OF(KERNEL_ROWS_SYMBOL);
    code->scheduler_start = ADDRESS_OF("__sched_text_start");
    code->scheduler_end = ADDRESS_OF("__sched_text_end");
    return code->scheduler_end == 0;
}
