#include "analysis/annotate.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#include "profile/frame.h"
#include "source/directory.h"
#include "util/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* What runs at an address, outermost first. */
struct place {
    struct source_frame frames[SOURCE_MAX_FRAMES];
    size_t count;
};

int annotator_load_maps(struct annotator *annotator, const char *path, struct error *error) {
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    if (!file)
        return directory_access_error(error, negative_errno(), path);
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof(line), file)) {
        struct code_mapping mapping;
        char mode[5];
        int path_at = 0;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping.start,
                   &mapping.end, mode, &mapping.file_offset, &path_at) < 4 ||
            !strchr(mode, 'x') || line[path_at] != '/')
            continue;
        mapping.path = xstrndup(line + path_at, strcspn(line + path_at, "\r\n"));
        VECTOR_PUSH(&annotator->mappings, mapping);
    }
    if (annotator->mappings.count == 0)
        return error_set(error, -EBADMSG, "%s maps no code; give a copy of /proc/PID/maps", path);
    return 0;
}

void annotator_clear(struct annotator *annotator) {
    VECTOR_FOREACH (mapping, &annotator->mappings)
        free(mapping->path);
    VECTOR_CLEAR(&annotator->mappings);
}

static bool locate(struct annotator *annotator, struct symbolizer *symbols, uint64_t address,
                   struct place *place) {
    place->count = symbols ? symbolizer_frames(symbols, address, place->frames) : 0;
    *(place->count ? &annotator->named : &annotator->unnamed) += 1;
    return place->count > 0;
}

static bool locate_absolute(struct annotator *annotator, uint64_t address, struct place *place) {
    struct symbolizer *symbols = annotator->mappings.count ? NULL : namer_binary(annotator->namer);
    VECTOR_FOREACH (mapping, &annotator->mappings) {
        if (address < mapping->start || address >= mapping->end)
            continue;
        symbols = namer_module(annotator->namer, mapping->path, "");
        if (symbols && !symbolizer_address_of(
                           symbols, address - mapping->start + mapping->file_offset, &address))
            symbols = NULL;
        break;
    }
    return locate(annotator, symbols, address, place);
}

static void write_frame(const struct source_frame *frame, FILE *stream) {
    const char *function = frame->function ? frame->function : "??";
    CLEANUP(freep)
    char *text = frame->file ? xasprintf("in %s %s:%u", function, frame->file, frame->line)
                             : xasprintf("in %s", function);
    text_make_printable(text);
    fputs(text, stream);
}

static void write_place(const struct place *place, FILE *stream) {
    for (size_t i = place->count; i-- > 0;) {
        fputs(i + 1 == place->count ? " " : ", inlined ", stream);
        write_frame(&place->frames[i], stream);
    }
}

/* The first number such as 0x1a2b that is a word of its own, or NULL. */
static const char *find_address(const char *line, const char *from, const char **end) {
    for (const char *at = from; (at = strstr(at, "0x")); at = *end) {
        size_t digits = strspn(at + 2, HEX_DIGITS);
        *end = at + 2 + digits;
        if (digits > 0 && digits <= 16 && !isalnum((unsigned char)**end) &&
            (at == line || !isalnum((unsigned char)at[-1])))
            return at;
    }
    return NULL;
}

/* tcmalloc: large alloc 1073741824 bytes == 0x55d0c8000000 @  0x7f1c2e 0x401186 */
static bool write_large_alloc(struct annotator *annotator, const char *line, FILE *stream) {
    const char *label = strstr(line, "large alloc ");
    const char *at = label ? strchr(label, '@') : NULL;
    if (!at)
        return false;
    fprintf(stream, "%s%s", line, text_ends_with(line, "\n") ? "" : "\n");
    const char *end;
    for (unsigned depth = 0; (at = find_address(line, at, &end)); at = end, depth++) {
        fprintf(stream, "    #%u %.*s", depth, (int)(end - at), at);
        struct place place;
        /* A return address is already past its call, and may be past the function. */
        if (locate_absolute(annotator, strtoull(at, NULL, 16) - 1, &place))
            write_place(&place, stream);
        fputc('\n', stream);
    }
    return true;
}

/*     #3 0x55d0c8  (/usr/bin/server+0x1a2b0) (BuildId: 9f2c)
 * Sanitizers print the address of the call itself. */
static bool write_sanitizer_frame(struct annotator *annotator, const char *line, FILE *stream) {
    const char *mark = strchr(line, '#');
    const char *plus = mark && isdigit((unsigned char)mark[1]) ? strstr(mark, "+0x") : NULL;
    const char *open = plus ? memrchr(mark, '(', (size_t)(plus - mark)) : NULL;
    if (!open || open + 1 == plus)
        return false;

    const char *label = strstr(plus, "(BuildId: ");
    const char *id = label ? label + strlen("(BuildId: ") : "";
    CLEANUP(freep) char *build_id = xstrndup(id, strspn(id, HEX_DIGITS));
    CLEANUP(freep) char *path = xstrndup(open + 1, (size_t)(plus - open) - 1);
    struct place place;
    if (!locate(annotator, namer_module(annotator->namer, path, build_id),
                strtoull(plus + 1, NULL, 16), &place)) {
        fputs(line, stream);
        return true;
    }

    /* Whatever stood for the name, such as "<null>", is replaced. */
    const char *kept = mark + strcspn(mark, " (");
    if (text_after(kept, " 0x"))
        kept += strlen(" 0x") + strspn(kept + strlen(" 0x"), HEX_DIGITS);
    for (size_t i = place.count; i-- > 0;) {
        fprintf(stream, "%.*s ", (int)(kept - line), line);
        write_frame(&place.frames[i], stream);
        fprintf(stream, " %s", i > 0 ? "(inlined)\n" : open);
    }
    return true;
}

static bool is_folded(const char *line) {
    const char *space = strrchr(line, ' ');
    return strchr(line, ';') && space && isdigit((unsigned char)space[1]) &&
           !space[1 + strspn(space + 1, "0123456789.\r\n")];
}

/* Where the module starts, in "MODULE+0x1a" or "MODULE(+0x1a)"; NULL for an address on its own. */
static const char *module_start(const char *from, const char *address, const char **module_end) {
    if (address == from || address[-1] != '+')
        return NULL;
    *module_end = address - 1 - (address - 1 > from && address[-2] == '(');
    const char *start = *module_end;
    while (start > from && !strchr(" \t(;[,", start[-1]))
        start--;
    return start;
}

static void write_addresses(struct annotator *annotator, const char *line, FILE *stream) {
    bool folded = is_folded(line);
    const char *written = line;
    const char *end = line;
    for (const char *from = line, *at; (at = find_address(line, from, &end)); from = end) {
        uint64_t address = strtoull(at, NULL, 16);
        const char *module_end = NULL;
        const char *start = module_start(from, at, &module_end);
        CLEANUP(freep) char *module = start ? xstrndup(start, (size_t)(module_end - start)) : NULL;
        bool from_backtrace = module && *module_end == '(';
        struct place place;
        if (module ? !locate(annotator, namer_module(annotator->namer, module, ""),
                             address - from_backtrace, &place)
                   : !locate_absolute(annotator, address, &place))
            continue;

        if (folded && place.frames[0].function) {
            CLEANUP(freep) char *name = xstrdup(place.frames[0].function);
            frame_name_sanitize(name, strlen(name));
            fprintf(stream, "%.*s%s", (int)((start ? start : at) - written), written, name);
        } else {
            end += from_backtrace ? strcspn(end, "\r\n") : *end == ')' || *end == ']';
            fwrite(written, 1, (size_t)(end - written), stream);
            write_place(&place, stream);
        }
        written = end;
    }
    fputs(written, stream);
}

/* A line with only hexadecimal digits, as addr2line takes. */
static bool write_bare_number(struct annotator *annotator, const char *line, FILE *stream) {
    const char *start = line + strspn(line, " \t");
    const char *end = start + strspn(start, HEX_DIGITS);
    struct place place;
    if (end - start < 3 || end - start > 16 || end[strspn(end, " \t\r\n")] ||
        !locate_absolute(annotator, strtoull(start, NULL, 16), &place))
        return false;
    fwrite(line, 1, (size_t)(end - line), stream);
    write_place(&place, stream);
    fputs(end, stream);
    return true;
}

void annotator_write_line(struct annotator *annotator, const char *line, FILE *stream) {
    if (!write_large_alloc(annotator, line, stream) &&
        (is_folded(line) || !write_sanitizer_frame(annotator, line, stream)) &&
        !write_bare_number(annotator, line, stream))
        write_addresses(annotator, line, stream);
}
