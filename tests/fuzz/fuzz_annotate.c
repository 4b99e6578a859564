#include <string.h>

#include "analysis/annotate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A binary that is missing its symbols would leave half of the code unreached, so it is this one.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct observer quiet;
    static struct annotator annotator;
    static FILE *sink;
    if (!sink && (!(sink = fopen("/dev/null", "we")) ||
                  namer_new(&(text_list){0}, "/proc/self/exe", &quiet, &annotator.namer, NULL) < 0))
        abort();

    CLEANUP(freep) char *line = xstrndup(size ? (const char *)data : "", size);
    /* Text names the files to open, and the fuzzer's should name none. */
    for (char *slash = line; (slash = strchr(slash, '/'));)
        *slash = '|';
    annotator_write_line(&annotator, line, sink);
    return 0;
}
