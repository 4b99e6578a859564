#include "source/window_info.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct window_info info;
    struct error error;
    if (window_info_parse("folder/window.json", (struct span){(char *)data, size}, true, &info,
                          &error) < 0)
        return 0;
    if (info.time.until < info.time.since)
        abort();
    window_info_clear(&info);
    return 0;
}
