/* A little of everything that the unwind table is compiled from. */
#ifdef DEBUG_FRAME
        .cfi_sections .debug_frame
#endif
        .text
        .globl _start
_start: call described
        call bare
        call switching
        hlt

described:
        .cfi_startproc
        push %rbp
        .cfi_adjust_cfa_offset 8
        .cfi_offset %rbp, -16
        mov %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .cfi_remember_state
        nop /* OpenSSL's indexed CFA */
        .cfi_escape 0x0f, 0x0a, 0x77, 0x08, 0x79, 0x00, 0x38, 0x1e, 0x22, 0x06, 0x23, 0x08
        nop /* a PLT's */
        .cfi_escape 0x0f, 0x0b, 0x77, 0x08, 0x80, 0x00, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
        nop /* a realigned frame */
        .cfi_def_cfa %r10, 0
        .cfi_escape 0x10, 0x06, 0x02, 0x76, 0x00
        pop %rbp
        nop /* longjmp */
        .cfi_register %rsp, %r8
        .cfi_register %rip, %rdx
        nop
        .cfi_restore_state
        ret
        .cfi_endproc

#ifdef DEBUG_FRAME /* enough to be worth compressing */
        .rept 8
        .cfi_startproc
        ret
        .cfi_endproc
        .endr
#endif

misdescribed:
        .cfi_startproc
        sub $24, %rsp
        add $24, %rsp
        ret
        .cfi_endproc

        .type bare, @function
bare:   push %rbx
        mov %rsp, %rax
        and $-32, %rsp
        push %rax
1:      call *%rdi
        jnz 1b
        pop %rsp
        pop %rbx
        ret
        .size bare, . - bare

switching:
        push %rbp
        mov %rsp, %rbp
        lea 2f(%rip), %rax
        jmp *%rax
2:      call described
        leave
        pop %rcx
        lea (%rsp, %rax, 8), %rsp
        push %rcx
        ret
        nop
        mov $15, %rax
        syscall

go_text:
        sub $16, %rsp
        mov %rbp, 8(%rsp)
        ret
go_switch:
        mov (%rbx), %rsp
        call *%rax
go_end:

        .section .gopclntab, "a"
        .balign 8
header: .long 0xfffffff1, 0x08010000
        .quad 2, 0, 0, names - header, sizes - header, 0, sizes - header, records - header
names:  .asciz "main.f"
second: .asciz "runtime.asmcgocall"
sizes:  .byte 0, 2, 4, 32, 6, 0
        .balign 8
records:
        .long 0, 3f - records, go_switch - go_text, 4f - records, go_end - go_text
3:      .long 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0
4:      .long 0, second - names, 0, 0, 1, 0, 0, 0, 0, 0, 0x200
        .balign 8
module: .quad header, names
        .fill 20, 8, 0
        .quad go_text
