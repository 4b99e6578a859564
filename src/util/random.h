/* Chance, for jitter and fail points. */
#pragma once

#include <stdint.h>
#include <sys/random.h>

/* From 0 up to but not including 1. Never waits for entropy, and gives 0 without it. */
static inline double random_fraction(void) {
    uint32_t bits;
    return getrandom(&bits, sizeof(bits), GRND_INSECURE) == sizeof(bits) ? bits * 0x1p-32 : 0;
}
