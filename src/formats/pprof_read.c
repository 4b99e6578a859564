/* pprof's profile.proto. */
#include "formats/import.h"
#include "formats/pprof.h"

#ifdef HAVE_PROTOBUF_C
#include "formats/pprof_decode.h"
#endif

static bool skip_varint(struct span head, size_t *at, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < head.length; shift += 7) {
        uint8_t byte = (uint8_t)head.text[(*at)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* The format has no signature, so walk its first fields. Text with blank lines can pass for a few,
 * but has no bytes below the tab, while every sample type begins with one. */
static bool recognises_fields(struct span head) {
    enum {
        FIELDS_TO_CHECK = 8,
        LAST_FIELD = 15,
        VARINT = 0,
        LENGTH_DELIMITED = 2
    };
    size_t at = 0;
    for (int field = 0; field < FIELDS_TO_CHECK && at < head.length; field++) {
        uint8_t tag = (uint8_t)head.text[at++];
        uint64_t value;
        if (tag >> 3 == 0 || tag >> 3 > LAST_FIELD || !skip_varint(head, &at, &value))
            return false;
        if ((tag & 7) == LENGTH_DELIMITED && value <= head.length - at)
            at += value;
        else if ((tag & 7) != VARINT)
            return false;
    }
    for (size_t i = 0; i < at; i++)
        if ((uint8_t)head.text[i] < '\t')
            return true;
    return false;
}

#ifdef HAVE_PROTOBUF_C
static int read_message(struct input *input, struct import *import, struct error *error) {
    enum {
        MAX_BYTES = 256 << 20
    };
    struct span bytes;
    int r = input_rest(input, MAX_BYTES, &bytes, error);
    return r < 0 ? r : pprof_decode(bytes, import, error);
}
#else
static int read_message(struct input *input UNUSED, struct import *import UNUSED,
                        struct error *error) {
    return error_set(error, -EBADMSG, PPROF_LEFT_OUT);
}
#endif

const struct import_format pprof_format = {
    .name = "profile.proto",
    .recognises = recognises_fields,
    .read = read_message,
};
