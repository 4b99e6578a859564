/* How a thread snapshot is grouped and spelled. */
#include "formats/threads_write.h"
#include "scratch.h"

static const char snapshot_text[] =
    "{\"time\": \"2026-12-25T08:30:00.000Z\", \"threads\": ["
    " {\"tid\": 1, \"name\": \"a\", \"state\": \"running\", \"stack\": 0},"
    " {\"tid\": 2, \"name\": \"b\", \"state\": \"sleep\", \"stack\": 1, \"waited_us\": 2000000},"
    " {\"tid\": 3, \"name\": \"b\", \"state\": \"sleep\", \"stack\": 2}],"
    " \"stacks\": ["
    "  [{\"name\": \"Job.<init>_[j]\"}, {\"name\": \"Map<Key<int>, unsigned long>::find_[i]\"},"
    "   {\"name\": \"Key<int>::operator<\"}],"
    "  [{\"name\": \"main\", \"line\": \"m.c:1\"}, {\"name\": \"wait\", \"line\": \"m.c:7\"},"
    "   {\"name\": \"schedule_[k]\"}],"
    "  [{\"name\": \"main\", \"line\": \"m.c:2\"}, {\"name\": \"wait\", \"line\": \"m.c:7\"},"
    "   {\"name\": \"schedule_[k]\"}]]}";

static void assert_written(enum threads_format format, const char *after_first_line) {
    json_auto_t *snapshot = json_loads(snapshot_text, 0, NULL);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pmp_has_commas_only_between_frames),
        cmocka_unit_test(text_claims_only_what_holds_for_the_whole_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
