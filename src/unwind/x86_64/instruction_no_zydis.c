/* For builds without Zydis, in place of instruction.c. Nothing decodes, so nothing is proven about
 * code that has no unwind data, and stacks are truncated there. */
#include "unwind/x86_64/instruction.h"

#include "util/base.h"

const bool instruction_has_decoder = false;

bool instruction_decode(struct instruction *instruction UNUSED, const struct image *image UNUSED,
                        uint64_t address UNUSED) {
    return false;
}

uint64_t instruction_skip_padding(const struct image *image UNUSED, uint64_t start,
                                  uint64_t end UNUSED) {
    return start;
}
