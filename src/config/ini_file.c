/* inih cuts long lines and section names, joins indented lines, drops empty sections and ends a
 * value at a quoted " ;", all in silence. So it is fed checked, unindented lines, and trusted only
 * to tell settings from comments and to find the key. */
#include "config/ini_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <ini.h>
#include <stdint.h>

#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"

struct reader {
    const struct ini_file_handler *handler;
    void *data;
    struct error *error;
    char *next;
    char *end;
    char *line;
    unsigned line_number;
    bool setting_expected; /* inih has been given a line that it must report */
    int result;
};

/* Windows's "Unicode". Without a byte order mark, the NUL in the first character gives it away. */
static const char *utf16_variant(const char *bytes, size_t size) {
    if (size < 2)
        return NULL;
    if (text_after(bytes, "\xff\xfe") || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    return text_after(bytes, "\xfe\xff") || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

static int convert_to_utf8(const char *encoding, char **text, size_t *size) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return negative_errno();
    size_t room = 2 * *size;
    char *converted = xcalloc(room + 1, 1);
    char *in = *text;
    char *out = converted;
    int r = iconv(converter, &in, size, &out, &room) == (size_t)-1 ? -EILSEQ : 0;
    iconv_close(converter);
    free(*text);
    *text = converted;
    *size = (size_t)(out - converted);
    return r;
}

static size_t match_any(const char *text, const char *const *candidates) {
    for (; *candidates; candidates++)
        if (text_after(text, *candidates))
            return strlen(*candidates);
    return 0;
}

/* Makes the line what it looks like. Text pasted from a web page brings these along. */
static void normalize_blanks(char *line) {
    static const char *const blank[] = {"\t",     "\f",     "\v",     "\u00a0", "\u2002", "\u2003",
                                        "\u2007", "\u2009", "\u202f", "\u3000", NULL};
    static const char *const unseen[] = {"\ufeff", "\u200b", "\u2060", "\u00ad", "\x1a", NULL};
    char *out = line;
    while (*line) {
        bool plain = *line >= ' ' && *line <= '~';
        size_t blank_length = plain ? 0 : match_any(line, blank);
        size_t unseen_length = plain ? 0 : match_any(line, unseen);
        if (blank_length)
            *out++ = ' ';
        else if (!unseen_length)
            *out++ = *line;
        line += blank_length + unseen_length ?: 1;
    }
    *out = '\0';
}

static int advance(struct reader *reader) {
    char *line = reader->next;
    size_t length = strcspn(line, "\r\n");
    char *end = line + length;
    reader->line_number++;
    if (!*end && end < reader->end)
        return error_set(reader->error, -EINVAL, "a NUL byte; save the file as UTF-8 text");
    if (length > INI_FILE_MAX_LINE)
        return error_set(reader->error, -E2BIG, "the line is longer than the limit of %zu bytes",
                         INI_FILE_MAX_LINE);

    /* A file converted to CRLF twice has CR CR LF. */
    size_t returns = text_after(end, "\r\r\n") ? 2 : text_after(end, "\r\n") != NULL;
    reader->next = end + returns + 1;
    *end = '\0';
    normalize_blanks(line);
    reader->line = text_trim(line);
    return 0;
}

static int report_section(struct reader *reader) {
    char *close = strchr(reader->line, ']');
    if (!close)
        return error_set(reader->error, -EINVAL, "the section header lacks its ']'");
    const char *after = text_trim(close + 1);
    if (*after && !strchr("#;", *after))
        return error_set(reader->error, -EINVAL,
                         "unexpected '%.40s' after the section header; give it a line of its own",
                         after);
    if (!reader->handler->section)
        return 0;
    *close = '\0';
    return reader->handler->section(reader->data, reader->line_number, text_trim(reader->line + 1),
                                    reader->error);
}

static char *give_line(char *buffer, int size, void *data) {
    struct reader *reader = data;
    if (reader->setting_expected)
        reader->result = error_set(reader->error, -EINVAL,
                                   "expected 'key = value', a [section] or a # comment, not "
                                   "'%.60s'",
                                   reader->line);
    if (reader->result < 0 || reader->next >= reader->end)
        return NULL;

    reader->result = advance(reader);
    if (reader->result >= 0 && reader->line[0] == '[')
        reader->result = report_section(reader);
    if (reader->result < 0)
        return NULL;
    reader->setting_expected = !strchr("[#;", reader->line[0]);
    snprintf(buffer, (size_t)size, "%s", reader->setting_expected ? reader->line : "");
    return buffer;
}

static int take_setting(void *data, const char *section UNUSED, const char *key,
                        const char *cut_value UNUSED) {
    struct reader *reader = data;
    char *separator = strpbrk(reader->line, "=:");
    if (!*key || !separator)
        return 0;
    reader->setting_expected = false;
    reader->result = reader->handler->setting(reader->data, reader->line_number, key,
                                              text_trim(separator + 1), reader->error);
    return 1;
}

int ini_file_read(const char *path, const struct ini_file_handler *handler, void *data,
                  struct error *error) {
    CLEANUP(freep) char *text = NULL;
    size_t size;
    int r = file_read_at(AT_FDCWD, path, INI_FILE_MAX_BYTES, &text, &size);
    if (r == -EFBIG)
        return error_set(error, r, "%s: larger than the limit of %zu bytes", path,
                         INI_FILE_MAX_BYTES);
    if (r < 0)
        return error_set(error, r, "%s: cannot read it: %s", path, strerror(-r));

    const char *encoding = utf16_variant(text, size);
    if (encoding && convert_to_utf8(encoding, &text, &size) < 0)
        return error_set(error, -EILSEQ, "%s:1: not text; save the file as UTF-8", path);

    struct error cause = {"the INI parser failed"};
    struct reader reader = {handler, data, &cause, text, text + size};
    r = ini_parse_stream(give_line, &reader, take_setting, &reader);
    if (r != 0 || reader.result < 0)
        return error_set(error, reader.result ?: -EINVAL, "%s:%u: %s", path, reader.line_number,
                         cause.text);
    return 0;
}
