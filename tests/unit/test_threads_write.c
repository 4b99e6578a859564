/* How a thread snapshot is read, written, grouped and spelled. */
#include "formats/snapshot_json.h"
#include "formats/threads_write.h"
#include "scratch.h"

static const char snapshot_text[] =
    "{\"time\": \"2026-12-25T08:30:00.000Z\", \"threads\": ["
    " {\"pid\": 1, \"tid\": 1, \"process\": \"p\", \"name\": \"a\", \"state\": \"running\","
    "  \"stack\": 0},"
    " {\"pid\": 1, \"tid\": 2, \"process\": \"p\", \"name\": \"b\", \"state\": \"sleep\","
    "  \"waited_us\": 2000000, \"stack\": 1},"
    " {\"pid\": 1, \"tid\": 3, \"process\": \"p\", \"name\": \"b\", \"state\": \"sleep\","
    "  \"stack\": 2}],"
    " \"stacks\": ["
    "  [{\"name\": \"Job.<init>_[j]\"}, {\"name\": \"Map<Key<int>, unsigned long>::find_[i]\"},"
    "   {\"name\": \"Key<int>::operator<\"}],"
    "  [{\"name\": \"main\", \"line\": \"m.c:1\"}, {\"name\": \"wait\", \"line\": \"m.c:7\"},"
    "   {\"name\": \"schedule_[k]\"}],"
    "  [{\"name\": \"main\", \"line\": \"m.c:2\"}, {\"name\": \"wait\", \"line\": \"m.c:7\"},"
    "   {\"name\": \"schedule_[k]\"}]]}";

static void assert_written(enum threads_format format, const char *after_first_line) {
    json_auto_t *json = json_loads(snapshot_text, 0, NULL);
    CLEANUP(snapshot_unrefp) struct snapshot *snapshot = NULL;
    assert_int_equal(snapshot_from_json(json, &snapshot, NULL), 0);
    CLEANUP(thread_groups_freep) struct thread_groups *groups = thread_groups_new(format);
    thread_groups_add(groups, snapshot);
    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    thread_groups_write(groups, stream);
    fclose(stream);
    assert_string_equal(strchr(text, '\n') + 1, after_first_line);
}

static void pmp_has_commas_only_between_frames(void **state UNUSED) {
    assert_written(THREADS_PMP, "      2 wait,main\n"
                                "      1 Key::operator<,Map::find,Job.<init>\n");
}

static void text_claims_only_what_holds_for_the_whole_group(void **state UNUSED) {
    assert_written(THREADS_TEXT, "\n2 threads, sleep, some for 2.00 s\n"
                                 "  b 2 3\n"
                                 "    schedule_[k]\n"
                                 "    wait  at m.c:7\n"
                                 "    main\n"
                                 "\n1 thread, running\n"
                                 "  a 1\n"
                                 "    Key<int>::operator<\n"
                                 "    Map<Key<int>, unsigned long>::find_[i]\n"
                                 "    Job.<init>_[j]\n");
}

static void json_comes_back_byte_for_byte(void **state UNUSED) {
    static const char text[] =
        "{\"time\":\"2026-12-25T08:30:00.125Z\",\"threads\":["
        "{\"pid\":7,\"tid\":8,\"process\":\"p\",\"name\":\"a\",\"state\":\"uninterruptible\","
        "\"waited_at_least_us\":5000000000,\"unread\":true,\"stack\":0},"
        "{\"pid\":7,\"tid\":9,\"process\":\"p\",\"name\":\"b\",\"state\":\"runqueue\","
        "\"waited_us\":0,\"stack\":1},"
        "{\"pid\":7,\"tid\":10,\"process\":\"p\",\"name\":\"c\",\"state\":\"sleep\","
        "\"lock\":{\"kind\":\"mutex\",\"address\":\"0x7ffc00000040\",\"owner\":20},\"stack\":1},"
        "{\"pid\":7,\"tid\":11,\"process\":\"p\",\"name\":\"d\",\"state\":\"sleep\",\"lock\":{"
        "\"kind\":\"mutex\",\"address\":\"0x8\",\"owner\":null,\"owner_exited\":true,"
        "\"timed\":true},\"stack\":1},"
        "{\"pid\":7,\"tid\":12,\"process\":\"p\",\"name\":\"e\",\"state\":\"sleep\",\"lock\":{"
        "\"kind\":\"ofd\",\"path\":null,\"owner\":30,\"owner_is_process\":true},\"stack\":1}],"
        "\"stacks\":[[],[{\"name\":\"main\",\"line\":\"m.c:1\"},{\"name\":\"read\"}]],"
        "\"outsiders\":[{\"pid\":20,\"tid\":20,\"process\":\"q\",\"name\":\"q\","
        "\"state\":\"sleep\",\"lock\":{\"kind\":\"flock\",\"path\":\"/a\",\"owner\":10}}],"
        "\"deadlocks\":[[10,20]],\"bottleneck\":{\"owner\":10,\"waiters\":1},"
        "\"locks_incomplete\":true}";
    json_auto_t *json = json_loads(text, 0, NULL);
    CLEANUP(snapshot_unrefp) struct snapshot *snapshot = NULL;
    assert_int_equal(snapshot_from_json(json, &snapshot, NULL), 0);
    json_auto_t *again = snapshot_to_json(snapshot);
    CLEANUP(freep) char *written = json_dumps(again, JSON_COMPACT);
    assert_string_equal(written, text);
}

static void damaged_json_is_refused_with_its_cause(void **state UNUSED) {
    static const struct {
        bool in_thread;
        const char *key, *value, *cause;
    } cases[] = {
        {.key = "time", .value = "\"soon\"", .cause = "no valid time"},
        {.key = "threads", .value = "{}", .cause = "lacks its threads"},
        {.key = "stacks", .value = "[1]", .cause = "not an array"},
        {.key = "stacks", .value = "[[{\"line\": \"m.c:1\"}]]", .cause = "in a frame"},
        {.in_thread = true, .key = "stack", .value = "3", .cause = "no stack 3"},
        {.in_thread = true, .key = "stack", .value = "-1", .cause = "no stack -1"},
        {.in_thread = true, .key = "tid", .value = "-1", .cause = "out of range"},
        {.in_thread = true, .key = "name", .value = "null", .cause = "in a thread"},
        {.in_thread = true, .key = "state", .value = "\"idle\"", .cause = "unknown state"},
        {.in_thread = true, .key = "waited_us", .value = "-5", .cause = "not a duration"},
        {.in_thread = true, .key = "lock", .value = "{}", .cause = "in a lock"},
        {.in_thread = true,
         .key = "lock",
         .value = "{\"kind\": \"mutex\", \"owner\": -1}",
         .cause = "not a thread ID"},
        {.key = "outsiders", .value = "[{}]", .cause = "in a thread"},
        {.key = "deadlocks", .value = "[[]]", .cause = "not a list of threads"},
        {.key = "deadlocks", .value = "[[2]]", .cause = "waits for no lock"},
        {.key = "deadlocks", .value = "[[99]]", .cause = "waits for no lock"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *json = json_loads(snapshot_text, 0, NULL);
        json_t *thread = json_array_get(json_object_get(json, "threads"), 1);
        json_object_set_new(cases[i].in_thread ? thread : json, cases[i].key,
                            json_loads(cases[i].value, JSON_DECODE_ANY, NULL));
        struct snapshot *snapshot = NULL;
        struct error error;
        assert_int_equal(snapshot_from_json(json, &snapshot, &error), -EBADMSG);
        assert_non_null(strstr(error.text, cases[i].cause));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pmp_has_commas_only_between_frames),
        cmocka_unit_test(text_claims_only_what_holds_for_the_whole_group),
        cmocka_unit_test(json_comes_back_byte_for_byte),
        cmocka_unit_test(damaged_json_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
