/* Decoding and the recognition of formats. */
#include "import_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(import_read, data, size);
}
