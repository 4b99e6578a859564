/* What user space runs to fill in struct kernel_code. */
#include "bpf/arch/kernel.h"

/* 0 for a symbol that the kernel lacks or hides. */
#define ADDRESS_OF(symbol)                                                                         \
    ({                                                                                             \
        static const char name[] = symbol;                                                         \
        __u64 address = 0;                                                                         \
        bpf_kallsyms_lookup_name(name, sizeof(name), 0, &address);                                 \
        address;                                                                                   \
    })

/* The entries of exceptions, which a task causes itself, must not be among them. */
static __always_inline void find_interrupts(struct kernel_code *code) {
    __u64 start = ADDRESS_OF(FIRST_INTERRUPT_SYMBOL);
    __u64 end = ADDRESS_OF("__irqentry_text_end");
    code->interrupts_start = start;
    code->interrupts_size = start > ADDRESS_OF(PAGE_FAULT_SYMBOL) && end > start ? end - start : 0;
}

SEC("syscall")
int find_code(void *context) {
    struct kernel_code *code = &control.kernel_code;
    code->row_addresses = ADDRESS_OF(KERNEL_ROW_ADDRESSES_SYMBOL);
    code->row_addresses_end = ADDRESS_OF(KERNEL_ROW_ADDRESSES_END_SYMBOL);
    code->rows = ADDRESS_OF(KERNEL_ROWS_SYMBOL);
    code->scheduler_start = ADDRESS_OF("__sched_text_start");
    code->scheduler_end = ADDRESS_OF("__sched_text_end");
    find_interrupts(code);
    return code->scheduler_end == 0;
}
