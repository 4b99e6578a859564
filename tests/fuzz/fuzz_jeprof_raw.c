#include "import_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(jeprof_raw_format.read, data, size);
}
