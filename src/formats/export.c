#include "formats/export.h"

#include <string.h>
#include <zlib.h>

static const struct export_format *const export_formats[] = {
    &folded_export,
    &pprof_export,
    &speedscope_export,
    NULL,
};

const struct export_format *export_format_named(const char *name) {
    for (const struct export_format *const *format = export_formats; *format; format++)
        if (strcasecmp(name, (*format)->name) == 0)
            return *format;
    return NULL;
}

static bool cut_extension(const char *path, size_t *length, const char *extension) {
    size_t size = strlen(extension);
    if (*length < size || strncasecmp(path + *length - size, extension, size) != 0)
        return false;
    *length -= size;
    return true;
}

const struct export_format *export_format_for_path(const char *path) {
    size_t length = strlen(path);
    cut_extension(path, &length, ".gz");
    for (const struct export_format *const *format = export_formats; *format; format++)
        for (const char *const *extension = (*format)->extensions; *extension; extension++)
            if (cut_extension(path, &length, *extension))
                return *format;
    return NULL;
}

struct compressor {
    z_stream state;
    FILE *stream;
};

static void pump(struct compressor *compressor, int flush) {
    Bytef buffer[16 * 1024];
    do {
        compressor->state.next_out = buffer;
        compressor->state.avail_out = sizeof(buffer);
        deflate(&compressor->state, flush);
        fwrite(buffer, 1, sizeof(buffer) - compressor->state.avail_out, compressor->stream);
    } while (compressor->state.avail_out == 0);
}

static ssize_t compress_bytes(void *data, const char *bytes, size_t size) {
    enum {
        PIECE = 1 << 20
    };
    struct compressor *compressor = data;
    for (size_t at = 0; at < size; at += PIECE) {
        compressor->state.next_in = (Bytef *)bytes + at;
        compressor->state.avail_in = size - at < PIECE ? (uInt)(size - at) : PIECE;
        pump(compressor, Z_NO_FLUSH);
    }
    return (ssize_t)size;
}

int export_write(const struct export_format *format, const struct selection *selection, bool gzip,
                 FILE *stream, struct error *error) {
    if (!gzip && !format->gzipped)
        return format->write(selection, stream, error);

    enum {
        GZIP_WINDOW = MAX_WBITS + 16,
        MEMORY_LEVEL = 8
    };
    struct compressor compressor = {.stream = stream};
    FILE *plain = NULL;
    if (deflateInit2(&compressor.state, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
        plain = fopencookie(&compressor, "w", (cookie_io_functions_t){.write = compress_bytes});
    int r = plain ? format->write(selection, plain, error)
                  : error_set(error, -ENOMEM, "cannot compress: %s", strerror(ENOMEM));
    if (plain)
        fclose(plain);
    if (r >= 0)
        pump(&compressor, Z_FINISH);
    deflateEnd(&compressor.state);
    return r;
}
