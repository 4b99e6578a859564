/* One step through the code that a HotSpot JVM generates. Unit tests and fuzzers run it too.
 *
 * A frame that has called another is always complete, and is walked as the JVM walks it. The one
 * that was interrupted can be at any stage, which its registers and next instructions give away. */
#pragma once

#include "hotspot_code.h"
#include "shared.h"

enum {
    /* Words below an interpreter frame's rbp, down to the start of its expression stack. */
    HOTSPOT_FIXED_FRAME_BYTES = 9 * 8,
    HOTSPOT_MAX_LOCALS_BYTES = 65536 * 8,
    HOTSPOT_MAX_ARGUMENT_BYTES = 256 * 8 + 32,
    HOTSPOT_STUB_FRAME_BYTES = 4096,
    HOTSPOT_SEGMENT_HOPS = 12,
    HOTSPOT_FREE_SEGMENT = 0xff,
};

/* The first eight bytes of the names of blobs that need telling apart. */
#define BLOB_ADAPTER 0x204932432f433249ULL        /* "I2C/C2I " */
#define BLOB_DEOPTIMIZATION 0x696d6974706f6544ULL /* "Deoptimi" */
#define BLOB_UNCOMMON_TRAP 0x6e6f6d6d6f636e55ULL  /* "Uncommon" */
#define BLOB_UPCALL 0x735f6c6c61637075ULL         /* "upcall_s" */

enum hotspot_callee {
    CALLEE_FOREIGN, /* none, or not the JVM's code */
    CALLEE_METHOD,
    CALLEE_STUB,
    CALLEE_UNPACKER, /* it is replacing its caller with interpreter frames that are still blank */
};

struct hotspot_walk {
    struct hotspot_layout layout;
    __u64 frame[2];   /* what the step recorded; nothing if the first word is 0 */
    __u64 stepped_to; /* the stack pointer that the last step left */
    __u64 callee;     /* enum hotspot_callee */
    __u64 fp;         /* 0 if it is not known */
    __u64 code;       /* these two for an interrupted frame only */
    __u64 byte_before;
    __u64 blob;
    __u64 segment;

    /* The way to the caller. */
    __u64 return_at; /* where its address is, with its rbp below if `restores_fp` */
    __u64 caller_ip; /* if it is in a register instead */
    __u64 caller_sp;
    __u64 restores_fp;

    __u64 words[5];
    __u8 header[512 + sizeof(__u64)];
};

/* How to read memory, and the frame being left. */
#define HOTSPOT_STEP_PARAMETERS                                                                    \
    struct hotspot_walk *jvm, struct unwind_state *state, hotspot_copy_fn copy, void *memory
#define HOTSPOT_STEP_ARGUMENTS jvm, state, copy, memory
#define PEEK(address) hotspot_peek(copy, memory, address)

UNWIND_INLINE bool hotspot_is_code(const struct hotspot_walk *jvm, __u64 address) {
    return address - jvm->layout.code_start < jvm->layout.code_size;
}

UNWIND_INLINE __u64 blob_field(const struct hotspot_walk *jvm, const struct hotspot_field *field) {
    typedef __u64 unaligned __attribute__((aligned(1), may_alias));
    __u64 unused_bits = (64 - 8 * field->size) & 63;
    return *(const unaligned *)&jvm->header[field->offset & 511] << unused_bits >> unused_bits;
}

UNWIND_INLINE __u64 blob_address(const struct hotspot_walk *jvm, const struct hotspot_field *field,
                                 __u64 base) {
    return blob_field(jvm, field) + (base & unwind_mask(field->size & 7));
}

/* `top` is just above the return address. */
UNWIND_INLINE void return_from(struct hotspot_walk *jvm, __u64 top, bool restores_fp) {
    jvm->return_at = top - 8;
    jvm->caller_sp = top;
    jvm->restores_fp = restores_fp;
}

/* Scratch registers mean something only where they were never saved by a signal. */
UNWIND_INLINE __u64 live_register(const struct unwind_state *state, int reg) {
    return state->regs[reg] & ~unwind_mask(state->spilled);
}

/* Blobs */

/* Each byte of a heap's map says how many segments to go back towards the start of the block. */
UNWIND_INLINE bool find_blob(HOTSPOT_STEP_PARAMETERS) {
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 index = 0;
    for (int i = 1; i < HOTSPOT_MAX_HEAPS; i++) /* they ascend, and unused ones start at the top */
        index += (layout->heaps[i].start - 1 - state->ip) >> 63;
    __asm__ volatile("" : "+r"(index));
    const struct hotspot_heap *heap = &layout->heaps[index % HOTSPOT_MAX_HEAPS];
    if (state->ip - heap->start >= heap->size)
        return false;

    jvm->blob = heap->start + layout->block_header_size;
    jvm->segment = heap->segment_map + ((state->ip - heap->start) >> (layout->segment_shift & 63));
    __u64 map = heap->segment_map;
    __u8 back = 1;
    for (int hop = 0; hop < HOTSPOT_SEGMENT_HOPS && back != 0 && back != HOTSPOT_FREE_SEGMENT;
         hop++) {
        copy(memory, &back, 1, jvm->segment);
        jvm->segment -= back;
    }
    if (back != 0)
        return false;
    jvm->blob += (jvm->segment - map) << (layout->segment_shift & 63);
    copy(memory, jvm->header, HOTSPOT_BLOB_BYTES, jvm->blob);
    return true;
}

/* Compiled methods */

UNWIND_INLINE void leave_sized_frame(struct hotspot_walk *jvm, __u64 sp, __u64 frame_bytes,
                                     int stage) {
    if (stage == STAGE_NO_FRAME)
        return_from(jvm, sp + 8, false);
    else if (stage == STAGE_RBP_PUSHED)
        return_from(jvm, sp + 16, true);
    else
        return_from(jvm, sp + frame_bytes, stage == STAGE_BODY);
}

UNWIND_INLINE __u64 blob_frame_bytes(const struct hotspot_walk *jvm) {
    return (__u64)(__s32)blob_field(jvm, &jvm->layout.frame_size) * 8;
}

UNWIND_INLINE bool step_compiled(HOTSPOT_STEP_PARAMETERS) {
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 sp = state->regs[UNWIND_RSP];
    __u64 frame_bytes = blob_frame_bytes(jvm);
    int stage = STAGE_BODY;
    if (state->exact) {
        __u64 code_begin = blob_address(jvm, &layout->code_begin, jvm->blob);
        bool entering = state->ip <= blob_address(jvm, &layout->verified_entry, code_begin);
        /* The linkers of method handles never have a frame. */
        stage = entering || frame_bytes < 16
                    ? STAGE_NO_FRAME
                    : hotspot_stage_at(jvm->code, jvm->byte_before, frame_bytes);
    }
    leave_sized_frame(jvm, sp, frame_bytes, stage);

    /* A frame that awaits deoptimisation returns to a handler, and keeps where it really is. */
    if (state->ip == blob_address(jvm, &layout->deopt_handler, jvm->blob) ||
        state->ip == blob_address(jvm, &layout->deopt_mh_handler, jvm->blob))
        state->ip = PEEK(jvm->return_at + 8 - blob_frame_bytes(jvm) +
                         blob_field(jvm, &layout->original_pc));
    jvm->frame[0] = FRAME_IN_RUNTIME(RUNTIME_FRAME_JAVA_COMPILED, jvm->blob);
    jvm->frame[1] =
        HOTSPOT_COMPILED(blob_field(jvm, &layout->compile_id), state->exact, state->ip - jvm->blob);
    jvm->callee = CALLEE_METHOD;
    return true;
}

/* The interpreter */

/* Between a call and the callee's frame, r13 is the caller's stack pointer. The return address is
 * on top of the stack, except while it is in rax so that arguments or locals can go under it. */
UNWIND_INLINE bool step_entering(HOTSPOT_STEP_PARAMETERS) {
    __u64 sp = state->regs[UNWIND_RSP];
    jvm->caller_sp = live_register(state, UNWIND_R13);
    jvm->restores_fp = CODE_STARTS(jvm->code, 3, 0xec8b48);
    jvm->return_at = sp + jvm->restores_fp * 8;
    if (sp == jvm->caller_sp || !hotspot_is_code(jvm, PEEK(jvm->return_at)))
        jvm->caller_ip = live_register(state, UNWIND_RAX);
    return jvm->caller_sp - sp < HOTSPOT_MAX_LOCALS_BYTES;
}

/* The interpreter was interrupted between two frames, so only the caller's is recorded. */
UNWIND_INLINE bool step_between_frames(HOTSPOT_STEP_PARAMETERS) {
    __u64 sp = state->regs[UNWIND_RSP];
    __u64 r13 = live_register(state, UNWIND_R13);
    if (jvm->fp - sp < HOTSPOT_FIXED_FRAME_BYTES) { /* the callee's is being built */
        return_from(jvm, jvm->fp + 16, true);
        jvm->caller_sp = jvm->fp == sp ? r13 : jvm->words[2];
        return true;
    }
    /* On the way out, rbx is the caller's stack pointer, and r13 gets the return address. */
    jvm->caller_sp = live_register(state, UNWIND_RBX);
    jvm->return_at = sp;
    if (CODE_STARTS(jvm->code, 2, 0x5d41)) /* pop r13 */
        return true;
    if (!hotspot_is_code(jvm, r13))
        return step_entering(HOTSPOT_STEP_ARGUMENTS);
    jvm->caller_ip = r13;
    return true;
}

UNWIND_INLINE bool step_interpreted(HOTSPOT_STEP_PARAMETERS) {
    enum {
        METHOD,
        LAST_SP, /* 0 unless the frame is calling a Java method */
        SENDER_SP,
    };
    __u64 depth = jvm->fp - state->regs[UNWIND_RSP];
    bool is_blank = jvm->callee == CALLEE_UNPACKER;
    jvm->callee = CALLEE_METHOD;
    copy(memory, jvm->words, 3 * sizeof(__u64), jvm->fp - 3 * sizeof(__u64));

    /* Compiled code leaves rbp alone, so it may belong to a frame far up the stack. */
    bool is_current = !state->exact || jvm->words[LAST_SP] == 0 || hotspot_is_resuming(jvm->code);
    bool is_complete = depth - HOTSPOT_FIXED_FRAME_BYTES < 2 * HOTSPOT_MAX_LOCALS_BYTES;
    if (is_current && is_complete && !is_blank) {
        jvm->frame[1] = hotspot_fingerprint(
            hotspot_symbols_of(&jvm->layout, jvm->words[METHOD], copy, memory), copy, memory);
        if (jvm->frame[1] != 0) {
            jvm->frame[0] = FRAME_IN_RUNTIME(RUNTIME_FRAME_JAVA_INTERPRETED,
                                             FRAME_RUNTIME_ADDRESS(jvm->words[METHOD]));
            return_from(jvm, jvm->fp + 16, true);
            jvm->caller_sp = jvm->words[SENDER_SP];
            return true;
        }
    }
    return state->exact && step_between_frames(HOTSPOT_STEP_ARGUMENTS);
}

/* Stubs */

/* Many stubs keep a frame pointer and others leave an old one in rbp. It is the stub's own if the
 * call above it leads here. */
UNWIND_INLINE bool owns_frame_pointer(HOTSPOT_STEP_PARAMETERS) {
    __u64 depth = jvm->fp - state->regs[UNWIND_RSP];
    if (depth >= HOTSPOT_STUB_FRAME_BYTES)
        return false;
    __u64 return_address = PEEK(jvm->fp + 8);
    if (!hotspot_is_code(jvm, return_address))
        return depth < HOTSPOT_FIXED_FRAME_BYTES; /* the JVM calls through pointers */
    copy(memory, jvm->words, 16, return_address - 16);
    return hotspot_call_target(jvm->words, return_address) - jvm->blob <
           blob_field(jvm, &jvm->layout.size);
}

/* Whether native code has called a stub that has put nothing on the stack. */
UNWIND_INLINE bool is_native_leaf(HOTSPOT_STEP_PARAMETERS) {
    __u64 top = PEEK(state->regs[UNWIND_RSP]);
    return state->regs[UNWIND_RSP] % 16 == 8 && !hotspot_is_code(jvm, top) &&
           hotspot_ends_in_call(PEEK(top - 8));
}

/* An adapter moves the return address to make room for arguments. */
UNWIND_INLINE bool step_adapter(HOTSPOT_STEP_PARAMETERS) {
    __u64 sp = state->regs[UNWIND_RSP];
    if (live_register(state, UNWIND_R13) - sp < HOTSPOT_MAX_ARGUMENT_BYTES &&
        (sp % 16 == 0 || PEEK(sp) == live_register(state, UNWIND_RAX)))
        return step_entering(HOTSPOT_STEP_ARGUMENTS);
    return_from(jvm, sp + 8, false);
    return true;
}

UNWIND_INLINE bool step_stub(HOTSPOT_STEP_PARAMETERS) {
    __u64 name_at = blob_field(jvm, &jvm->layout.name);
    __u64 name = PEEK(name_at);
    if (jvm->callee == CALLEE_METHOD && name != BLOB_UPCALL)
        return false;
    jvm->frame[0] = FRAME_IN_RUNTIME(RUNTIME_FRAME_JAVA_STUB, FRAME_RUNTIME_ADDRESS(name_at));
    jvm->frame[1] = name;
    jvm->callee =
        name == BLOB_DEOPTIMIZATION || name == BLOB_UNCOMMON_TRAP ? CALLEE_UNPACKER : CALLEE_STUB;
    if (name == BLOB_ADAPTER)
        return state->exact && step_adapter(HOTSPOT_STEP_ARGUMENTS);

    int stage = STAGE_BODY;
    if (state->exact)
        stage = is_native_leaf(HOTSPOT_STEP_ARGUMENTS)
                    ? STAGE_NO_FRAME
                    : hotspot_stage_at(jvm->code, jvm->byte_before, blob_frame_bytes(jvm));
    if (stage != STAGE_BODY) {
        leave_sized_frame(jvm, state->regs[UNWIND_RSP], blob_frame_bytes(jvm), stage);
    } else if (name == BLOB_UPCALL || owns_frame_pointer(HOTSPOT_STEP_ARGUMENTS)) {
        return_from(jvm, jvm->fp + 16, true);
    } else {
        bool has_size = (__s64)blob_frame_bytes(jvm) >= 16;
        return_from(jvm, state->regs[UNWIND_RSP] + (has_size ? blob_frame_bytes(jvm) : 8),
                    has_size);
        return has_size || state->exact;
    }
    if (jvm->callee == CALLEE_STUB) /* the way out is certain, so it may lead to native code */
        jvm->callee = CALLEE_FOREIGN;
    return true;
}

/* The step */

UNWIND_INLINE bool find_caller(HOTSPOT_STEP_PARAMETERS) {
    const struct hotspot_layout *layout = &jvm->layout;
    if (state->ip - layout->interpreter_start < layout->interpreter_size)
        return step_interpreted(HOTSPOT_STEP_ARGUMENTS);
    /* Native code enters Java through the call stub, which is not worth a frame. */
    if (state->ip == layout->call_stub_return) {
        return_from(jvm, jvm->fp + 16, true);
        jvm->callee = CALLEE_FOREIGN;
        return true;
    }
    if (!find_blob(HOTSPOT_STEP_ARGUMENTS))
        return false;
    if (blob_field(jvm, &layout->header_size) == layout->nmethod_size)
        return step_compiled(HOTSPOT_STEP_ARGUMENTS);
    return step_stub(HOTSPOT_STEP_ARGUMENTS);
}

UNWIND_INLINE bool move_to_caller(HOTSPOT_STEP_PARAMETERS) {
    copy(memory, jvm->words, 16, jvm->return_at - 8);
    __u64 ip = jvm->caller_ip ? jvm->caller_ip : jvm->words[1];
    /* A caller's stack pointer can be below its callee's only by what the two share. */
    if (ip == 0 || jvm->caller_sp + 16 < state->regs[UNWIND_RSP] ||
        (jvm->callee != CALLEE_FOREIGN && !hotspot_is_code(jvm, ip)))
        return false;
    state->ip = ip;
    state->exact = false;
    state->regs[UNWIND_RSP] = jvm->stepped_to = jvm->caller_sp;
    state->regs[UNWIND_RBP] = jvm->restores_fp ? jvm->words[0] : jvm->fp;
    state->known = UNWIND_BIT(UNWIND_RSP) | UNWIND_BIT(UNWIND_RBP);
    state->spilled = 0;
    return true;
}

/* Moves `state` from a frame in the JVM's code to its caller. Even on failure, jvm->frame may say
 * what the frame was. Before a walk's first step, jvm->stepped_to must be 0. */
UNWIND_INLINE bool hotspot_step(HOTSPOT_STEP_PARAMETERS) {
    jvm->frame[0] = jvm->caller_ip = jvm->restores_fp = 0;
    jvm->callee &= ~unwind_mask(jvm->stepped_to ^ state->regs[UNWIND_RSP]);
    jvm->fp = state->regs[UNWIND_RBP] & unwind_mask(state->known & UNWIND_BIT(UNWIND_RBP));
    if (state->spilled & UNWIND_BIT(UNWIND_RBP))
        jvm->fp = PEEK(jvm->fp);
    if (state->exact) {
        copy(memory, jvm->words, 16, state->ip - 8);
        jvm->byte_before = jvm->words[0] >> 56;
        jvm->code = jvm->words[1];
    }
    return find_caller(HOTSPOT_STEP_ARGUMENTS) && move_to_caller(HOTSPOT_STEP_ARGUMENTS);
}

#undef PEEK
