/* Runs the kernel programs' own walker over a saved thread. */
#pragma once

#include "../unwind/binary.h"
#include "saved_thread.h"

/* An entry of the kernel's list, which ptrace cannot see. */
struct return_probe {
    uint64_t slot;
    uint64_t return_address;
    const struct return_probe *next;
};

/* Starts a walk. Its limits, deadline and return probes can be set afterwards. The clock goes up by
 * one at each reading, from 1. There is one walk at a time: this ends the last. */
struct walk *replay_begin(struct saved_thread *thread);
/* Returns whether to take another. */
bool replay_step(void);
/* Takes steps until the walk stops. One that is overdue goes on. */
void replay_run(void);

/* The address that a frame in a binary stands for. */
uint64_t replay_frame_address(const struct saved_thread *thread, __u64 frame);
/* Gives the binary that holds `address` and the ELF address there, or NULL. */
const struct binary *replay_locate(struct saved_thread *thread, uint64_t address,
                                   uint64_t *elf_address);
/* Prints " file+0xaddress". */
void replay_print_address(struct saved_thread *thread, uint64_t address, FILE *stream);
/* Frees the binaries, which all walks share. */
void replay_forget_binaries(void);
