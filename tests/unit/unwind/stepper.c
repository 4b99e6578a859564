#include "stepper.h"

#include <Zydis/Zydis.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "../replay/replay.h"
#include "unwind/gopclntab.h"

#define MAX_REPORTS 40
/* On a slow machine, Go preempts a stepped goroutine again before it has made any progress. */
#define MAX_STEPS 45000

/* One frame of a true stack. Frames outlive their returns, because longjmp comes back to them. */
struct call {
    uint64_t return_address;
    const struct call *caller;
};

#define MAX_CALLERS 64

struct found_stack {
    uint64_t callers[MAX_CALLERS]; /* return addresses, innermost first */
    size_t depth;
    bool whole;
};

/* A walk that differs from the true stack, but may prove to be the stack being switched to. */
struct doubt {
    struct found_stack walk;
    uint64_t address;
    const struct call *expected;
};

struct thread {
    pid_t tid;
    bool stepping;
    int signal; /* being delivered */
    const struct call *stack;
    struct user_regs_struct before; /* the last step */
    ZydisDecodedInstruction instruction;
    VECTOR(struct doubt) doubts;
};

struct stepper {
    pid_t pid;
    unsigned flags;
    struct saved_thread stopped; /* the one that is being looked at */
    struct table threads;
    struct table calls; /* by return address and where that was put */
    VECTOR(struct call *) all_calls;
    struct table reported;
    struct stepper_counts counts;
};

static struct found_stack find_stack(struct saved_thread *stopped,
                                     const struct user_regs_struct *registers) {
    table_clear(&stopped->blocks, free);
    saved_thread_set_registers(stopped, registers);
    stopped->registers.system_call = -1; /* as at a tick */
    const struct walk *walk = replay_begin(stopped);
    struct found_stack found = {0};
    while (found.depth < MAX_CALLERS && replay_step())
        found.callers[found.depth++] = walk->state.ip;
    found.whole = !(walk->stack.header.flags & STACK_TRUNCATED);
    return found;
}

static uint64_t peek(const struct thread *thread, uint64_t address) {
    return (uint64_t)ptrace(PTRACE_PEEKDATA, thread->tid, address, 0);
}

static uint64_t call_key(uint64_t slot, uint64_t return_address) {
    return slot * 0x9e3779b97f4a7c15ULL ^ return_address;
}

static void push(struct stepper *stepper, struct thread *thread, uint64_t slot,
                 uint64_t return_address) {
    struct call *call = xmemdup(&(struct call){return_address, thread->stack}, sizeof(*call));
    VECTOR_PUSH(&stepper->all_calls, call);
    table_put(&stepper->calls, call_key(slot, return_address), call);
    thread->stack = call;
}

/* Go's system stack is a stack in its own right, which ends at the function that switched to it. */
static bool switches_go_stacks(struct stepper *stepper, uint64_t address) {
    const struct binary *binary = replay_locate(&stepper->stopped, address, &address);
    struct gopclntab table;
    if (!binary || !gopclntab_open(&table, binary->elf))
        return false;
    for (struct go_function function; gopclntab_next(&table, &function);) {
        if (address < function.end)
            return (function.flags & GO_WRITES_SP) && !strstr(function.name, "asmcgocall") &&
                   !strstr(function.name, "nanotime") && !strstr(function.name, "time.now");
    }
    return false;
}

/* Whether the walk is all of `stack`, or else the true part of it that it claims to be. */
static bool agrees(struct stepper *stepper, const struct found_stack *walk, uint64_t address,
                   const struct call *stack) {
    for (size_t i = 0; i < walk->depth; i++, stack = stack->caller) {
        if (!stack || stack->return_address != walk->callers[i])
            return false;
        address = walk->callers[i];
    }
    return !stack || !walk->whole || switches_go_stacks(stepper, address);
}

static void report(struct stepper *stepper, const struct doubt *doubt, size_t *count) {
    bool is_wrong = count == &stepper->counts.wrong;
    if (table_put(&stepper->reported, 2 * doubt->address + is_wrong, stepper) ||
        ++*count > MAX_REPORTS)
        return;
    if (!is_wrong && (stepper->flags & STEP_MAY_TRUNCATE))
        return;
    fputs(is_wrong ? "wrong at" : "truncated at", stderr);
    replay_print_address(&stepper->stopped, doubt->address, stderr);
    fputs("\n  found:", stderr);
    for (size_t i = 0; i < doubt->walk.depth; i++)
        replay_print_address(&stepper->stopped, doubt->walk.callers[i], stderr);
    fputs("\n  true: ", stderr);
    for (const struct call *call = doubt->expected; call; call = call->caller)
        replay_print_address(&stepper->stopped, call->return_address, stderr);
    fputs("\n", stderr);
}

/* Just before a switch of stacks is complete, the new one is as true as the old. */
static void settle_doubts(struct stepper *stepper, struct thread *thread, uint64_t address) {
    struct call arrival = {address, thread->stack};
    VECTOR_FOREACH (doubt, &thread->doubts) {
        if (!agrees(stepper, &doubt->walk, doubt->address, &arrival))
            report(stepper, doubt, &stepper->counts.wrong);
        else if (!doubt->walk.whole)
            report(stepper, doubt, &stepper->counts.truncated);
    }
    thread->doubts.count = 0;
}

/* Whether a jump to `address` is one to a program's entry point or to Boost's fiber trampoline. */
static bool starts_afresh(struct stepper *stepper, const struct thread *thread, uint64_t address) {
    uint64_t code = peek(thread, address);
    const struct binary *binary = replay_locate(&stepper->stopped, address, &address);
    return (binary && address == binary->image.entry) || memcmp(&code, "\x55\xff\xe3", 3) == 0;
}

/* Follows a return or an indirect jump, which may also unwind frames or switch stacks. */
static void follow_transfer(struct stepper *stepper, struct thread *thread,
                            const struct user_regs_struct *now) {
    const struct call *call = table_get(&stepper->calls, call_key(now->rsp - 8, now->rip));
    bool returns = thread->instruction.mnemonic == ZYDIS_MNEMONIC_RET;
    if (returns && thread->stack && thread->stack->return_address == now->rip)
        call = thread->stack;
    /* Go resumes a goroutine whose stack it has moved. */
    bool resumes_go = !call && switches_go_stacks(stepper, thread->before.rip);
    for (const struct call *up = thread->stack; resumes_go && !call && up; up = up->caller)
        call = up->return_address == now->rip ? up : NULL;

    if (call) {
        thread->stack = call->caller;
    } else if (returns) { /* into a new context */
        thread->stack = NULL;
        push(stepper, thread, now->rsp, peek(thread, now->rsp));
    } else if (!thread->stack && peek(thread, now->rsp) == thread->before.rip + 2) {
        push(stepper, thread, now->rsp, thread->before.rip + 2); /* from a fiber's trampoline */
    } else if (starts_afresh(stepper, thread, now->rip)) {
        thread->stack = NULL;
    }
    settle_doubts(stepper, thread, now->rip);
}

/* Brings the true stack up to date with the step that has just ended. */
static void follow(struct stepper *stepper, struct thread *thread,
                   const struct user_regs_struct *now) {
    const struct user_regs_struct *before = &thread->before;
    const ZydisDecodedInstruction *instruction = &thread->instruction;
    uint64_t next = before->rip + instruction->length;
    if (thread->signal) {
        push(stepper, thread, 0, before->rip);
        push(stepper, thread, now->rsp, peek(thread, now->rsp));
    } else if (now->rip == before->rip) {
        return; /* a repeated instruction, or a signal that came first */
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL) {
        push(stepper, thread, now->rsp, next);
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_RET ||
               (instruction->mnemonic == ZYDIS_MNEMONIC_JMP &&
                !instruction->raw.imm[0].is_relative)) {
        follow_transfer(stepper, thread, now);
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_SYSCALL && now->rip != next &&
               before->rax == SYS_rt_sigreturn) {
        thread->stack = thread->stack->caller;
    }
}

static void check(struct stepper *stepper, struct thread *thread,
                  const struct user_regs_struct *now) {
    stepper->counts.steps++;
    struct doubt doubt = {find_stack(&stepper->stopped, now), now->rip, thread->stack};
    if (!agrees(stepper, &doubt.walk, now->rip, thread->stack))
        VECTOR_PUSH(&thread->doubts, doubt);
    else if (!doubt.walk.whole)
        report(stepper, &doubt, &stepper->counts.truncated);

    uint64_t address = 0;
    const struct binary *binary = replay_locate(&stepper->stopped, now->rip, &address);
    assert_non_null(binary);
    struct cursor code = image_at(&binary->image, address);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    assert_true(ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
        &decoder, NULL, code.at, cursor_left(&code), &thread->instruction)));
    thread->before = *now;
}

/* The frames that exist already have to be taken on trust until they return. */
static void start_stepping(struct stepper *stepper, struct thread *thread,
                           const struct user_regs_struct *now) {
    struct found_stack walk = find_stack(&stepper->stopped, now);
    assert_true(walk.whole || (stepper->flags & STEP_MAY_TRUNCATE));
    *thread = (struct thread){.tid = thread->tid, .stepping = true, .doubts = thread->doubts};
    while (walk.depth > 0)
        push(stepper, thread, 0, walk.callers[--walk.depth]);
}

/* All of them, because the process may now exit and take their stacks with it. */
static void stop_stepping(struct stepper *stepper) {
    struct thread *thread = NULL;
    TABLE_FOREACH (thread, &stepper->threads)
        thread->stepping = false;
}

static struct thread *add_thread(struct stepper *stepper, pid_t tid) {
    struct thread *thread = NEW(struct thread);
    thread->tid = tid;
    table_put(&stepper->threads, (uint64_t)tid, thread);
    return thread;
}

static void resume(const struct thread *thread, int signal) {
    ptrace(thread->stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, thread->tid, 0, signal);
}

/* A new thread has an empty stack, and a vfork child has its parent's. */
static void adopt_child(struct stepper *stepper, const struct thread *parent, int event) {
    unsigned long tid = 0;
    ptrace(PTRACE_GETEVENTMSG, parent->tid, 0, &tid);
    /* The child stops at once, and the main loop may have seen that already. */
    if (!table_get(&stepper->threads, tid))
        waitpid((pid_t)tid, NULL, __WALL);
    struct thread *child = table_get(&stepper->threads, tid) ?: add_thread(stepper, (pid_t)tid);
    if (!parent->stepping || (stepper->flags & STEP_MAIN_ONLY)) {
        ptrace(PTRACE_DETACH, child->tid, 0, 0);
        return;
    }
    struct user_regs_struct now;
    ptrace(PTRACE_GETREGS, child->tid, 0, &now);
    child->stepping = true;
    child->stack = event == PTRACE_EVENT_VFORK ? parent->stack : NULL;
    stepper->stopped.tid = child->tid;
    check(stepper, child, &now);
    resume(child, 0);
}

/* Whether the last step was over either spelling of int3. */
static bool ran_breakpoint(const struct thread *thread) {
    return thread->instruction.length <= 2 && (peek(thread, thread->before.rip) & 0xfe) == 0xcc;
}

static void handle_stop(struct stepper *stepper, struct thread *thread, int status) {
    int signal = WSTOPSIG(status);
    if (status >> 16) {
        adopt_child(stepper, thread, status >> 16);
        resume(thread, 0);
        return;
    }
    struct user_regs_struct now;
    if (ptrace(PTRACE_GETREGS, thread->tid, 0, &now) < 0)
        return;
    stepper->stopped.tid = thread->tid;

    bool was_stepping = thread->stepping;
    if (was_stepping)
        follow(stepper, thread, &now);
    bool enough = stepper->counts.steps >= MAX_STEPS && thread->doubts.count == 0;
    if (enough || (signal == SIGTRAP && was_stepping && ran_breakpoint(thread)))
        stop_stepping(stepper);
    else if (signal == SIGTRAP && !was_stepping && thread->tid == stepper->pid)
        start_stepping(stepper, thread, &now);

    if (thread->stepping)
        check(stepper, thread, &now);
    else
        settle_doubts(stepper, thread, now.rip);
    /* Neither of these would reach a handler: Go's preemption is left out to keep runs alike. */
    thread->signal = signal == SIGTRAP || signal == SIGCHLD || signal == SIGURG ? 0 : signal;
    resume(thread, thread->signal);
}

static pid_t launch(char *const argv[]) {
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[0], argv);
        _exit(127);
    }
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSTOPPED(status));
    ptrace(PTRACE_SETOPTIONS, pid, 0,
           PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK);
    return pid;
}

static void thread_free(void *value) {
    struct thread *thread = value;
    VECTOR_CLEAR(&thread->doubts);
    free(thread);
}

static void stepper_clear(struct stepper *stepper) {
    VECTOR_FOREACH (call, &stepper->all_calls)
        free(*call);
    VECTOR_CLEAR(&stepper->all_calls);
    table_clear(&stepper->calls, NULL);
    table_clear(&stepper->reported, NULL);
    table_clear(&stepper->threads, thread_free);
    saved_thread_clear(&stepper->stopped);
}

struct stepper_counts stepper_run(char *const argv[], unsigned flags) {
    CLEANUP(stepper_clear) struct stepper stepper = {.pid = launch(argv), .flags = flags};
    struct thread *main_thread = add_thread(&stepper, stepper.pid);
    if (flags & STEP_FROM_START)
        handle_stop(&stepper, main_thread, W_STOPCODE(SIGTRAP));
    else
        resume(main_thread, 0);

    int status = 0;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        struct thread *thread = table_get(&stepper.threads, (uint64_t)tid);
        if (!thread)
            add_thread(&stepper, tid); /* it waits for its parent's event */
        else if (WIFSTOPPED(status))
            handle_stop(&stepper, thread, status);
        else
            settle_doubts(&stepper, thread, 0);
        if (thread == main_thread && !WIFSTOPPED(status))
            assert_int_equal(status, 0);
    }
    return stepper.counts;
}
