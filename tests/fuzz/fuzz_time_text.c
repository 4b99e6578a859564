#include "formats/time_text.h"
#include "util/alloc.h"
#include "util/clock.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever is accepted reads back the same from its own RFC 3339. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(freep) char *text = xstrndup(size ? (const char *)data : "", size);
    struct time_context context = {UINT64_C(1798209000) * USEC_PER_SEC, size % 2};
    uint64_t time;
    uint64_t again;
    if (time_parse(text, context, &time, NULL) == 0 &&
        (time_parse(time_format_rfc3339(time).text, context, &again, NULL) < 0 ||
         again / USEC_PER_MSEC != time / USEC_PER_MSEC))
        abort();
    return 0;
}
