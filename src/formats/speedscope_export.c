/* speedscope's JSON, written as it goes: a tree of it would be many times the profile's size. A
 * baseline becomes a second profile in the file. */
#include <jansson.h>

#include "formats/export.h"

static void write_string(const char *text, FILE *stream) {
    json_t *string = json_string(text);
    if (!string || json_dumpf(string, stream, JSON_ENCODE_ANY) < 0)
        fputs("\"\"", stream);
    json_decref(string);
}

static void write_frames(const struct profile *profile, bool first, FILE *stream) {
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++) {
        fputs(first && frame == 0 ? "{\"name\":" : ",{\"name\":", stream);
        write_string(profile_frame_name(profile, frame), stream);
        fputc('}', stream);
    }
}

static void write_profile(const struct profile *profile, const char *name, struct unit unit,
                          size_t first_frame, FILE *stream) {
    bool is_time = unit.usec_per_weight > 0;
    double scale = is_time ? unit.usec_per_weight : 1;
    fputs("{\"type\":\"sampled\",\"name\":", stream);
    write_string(name, stream);
    fprintf(stream, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%.15g,\n\"samples\":[",
            is_time                   ? "microseconds"
            : unit.kind == UNIT_BYTES ? "bytes"
                                      : "none",
            profile_total(profile) * scale);
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        fputs(i ? ",[" : "[", stream);
        for (size_t level = 0; level < stack.depth; level++)
            fprintf(stream, "%s%zu", level ? "," : "", first_frame + stack.frames[level]);
        fputc(']', stream);
    }
    fputs("],\n\"weights\":[", stream);
    for (size_t i = 0; i < profile_stack_count(profile); i++)
        fprintf(stream, "%s%.15g", i ? "," : "", profile_stack(profile, i).weight * scale);
    fputs("]}", stream);
}

static int write_file(const struct selection *selection, FILE *stream, struct error *error UNUSED) {
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"stackctl@" PACKAGE_VERSION "\",\"activeProfileIndex\":0,\"name\":",
          stream);
    write_string(selection->title, stream);
    fputs(",\n\"shared\":{\"frames\":[", stream);
    write_frames(selection->profile, true, stream);
    if (selection->base)
        write_frames(selection->base, false, stream);
    fputs("]},\n\"profiles\":[", stream);
    write_profile(selection->profile, selection->title, selection->unit, 0, stream);
    if (selection->base) {
        fputs(",\n", stream);
        write_profile(selection->base, "baseline", selection->unit,
                      profile_frame_count(selection->profile), stream);
    }
    fputs("]}\n", stream);
    return 0;
}

const struct export_format speedscope_export = {
    .name = "speedscope",
    .extensions = {".json", ".speedscope"},
    .write = write_file,
};
