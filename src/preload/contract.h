/* What libstackd-heap.so and the daemon agree on.
 *
 * The library has a USDT probe sample_N for each N in this range. While one is attached, the kernel
 * raises its semaphore, and the library samples about once in 2^N bytes: so the daemon sets the
 * rate without writing to anyone. Every sample passes all of them, with an address and the bytes
 * that it stands for. The probe `free` gets the address of each sampled block that is freed. */
#pragma once

#define HEAP_LIBRARY_NAME "libstackd-heap.so"
#define HEAP_PROBE_PROVIDER "stackd"

#define HEAP_FINEST_RATE 10
#define HEAP_COARSEST_RATE 22
/* clang-format off */
#define HEAP_EACH_RATE(F) \
    F(10) F(11) F(12) F(13) F(14) F(15) F(16) F(17) F(18) F(19) F(20) F(21) F(22)
/* clang-format on */
