#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "formats/folded_write.h"
#include "formats/import.h"
#include "formats/symbol_name.h"
#include "util/file.h"
#include "util/text.h"

/* The stacks as folded text, or the error. */
static char *convert(const char *text, struct import *import) {
    int fd = memfd_create("input", 0);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
    lseek(fd, 0, SEEK_SET);
    CLEANUP(profile_freep) struct profile *profile = import->profile = profile_new();
    CLEANUP(input_freep) struct input *input = NULL;
    struct error error;
    if (input_new(fd, &input, &error) < 0 || import_read(input, import, &error) < 0)
        return xstrdup(error.text);

    char *folded;
    size_t size;
    FILE *stream = open_memstream(&folded, &size);
    assert_int_equal(folded_write_stream(profile, stream), 0);
    fclose(stream);
    return folded;
}

static struct import assert_reads(const char *text, const char *expected) {
    struct import import = {0};
    CLEANUP(freep) char *folded = convert(text, &import);
    assert_string_equal(folded, expected);
    return import;
}

static void assert_refuses(const char *text, const char *cause) {
    CLEANUP(freep) char *message = convert(text, &(struct import){0});
    if (!strstr(message, cause))
        fail_msg("%s\ngave: %s", text, message);
}

/* With no warning. */
static struct import assert_reads_cleanly(const char *text, const char *expected) {
    struct import import = assert_reads(text, expected);
    if (import.skipped.count > 0 || import.remark.text[0])
        fail_msg("%s\nskipped \"%s\"; %s", text, import.skipped.first_text, import.remark.text);
    return import;
}

static void assert_picks(struct import import, const char *text, const char *expected) {
    CLEANUP(freep) char *folded = convert(text, &import);
    assert_string_equal(folded, expected);
}

static void test_folded(void **state UNUSED) {
    struct import import =
        assert_reads("# rate: 100\n\na;b 1\n  a;b\t2 \nnonsense\na;bc 1e+03\na;b;c -4\n"
                     "a;<[T; 4]>::map;c 5\na;<[T; 4]>::map 6\na;;b 7",
                     "a;<[T: 4]>::map 6\na;<[T: 4]>::map;c 5\na;[unknown];b 7\na;b 3\na;bc 1000\n");
    assert_int_equal(import.skipped.count, 2);
    assert_int_equal(import.skipped.first_number, 5);
    assert_string_equal(import.skipped.first_text, "nonsense");
}

static void test_folded_that_looks_like_something_else(void **state UNUSED) {
    assert_reads("12 monkeys;main 3\n", "12 monkeys;main 3\n");
    assert_reads("\n\n\nmain 3\n", "main 3\n");
    assert_reads("{closure};main 3\n", "{closure};main 3\n");
    struct import import = assert_reads("a 1 2\nb 3 4\n", "a_1 2\nb_3 4\n");
    assert_non_null(strstr(import.remark.text, "two numbers"));
}

static void test_lines_across_reads(void **state UNUSED) {
    enum {
        LINES = 100000
    };
    CLEANUP(freep) char *text = xcalloc(LINES, sizeof("main;leaf 1\r\n"));
    char *end = text;
    for (int i = 0; i < LINES; i++)
        end = stpcpy(end, "main;leaf 1\r\n");
    assert_reads(text, "main;leaf 100000\n");
}

static void test_line_limit(void **state UNUSED) {
    CLEANUP(freep) char *text = xasprintf("a 1\n%0*d 1\n", (int)INPUT_MAX_LINE, 0);
    assert_reads(text, "line 2 is longer than 4 MiB");
}

static void test_perf_script(void **state UNUSED) {
    struct import import =
        assert_reads("# cmdline : perf record\n"
                     "IO Pool 2 41/43 [001] 100.000001:     250000 cpu-clock:ppp: \n"
                     "\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])\n"
                     "\t            1a2b ns::Row::get(int) const+0x1b (inlined)\n"
                     "\t            1a2b read@@GLIBC_2.2.5+0x1b (/opt/my app/libc.so (deleted))\n"
                     "\t    7f0000000100 f(x) 12 ok: (/tmp/perf-41.map)\n"
                     "\t            2000 [unknown] (/usr/bin/server)\n"
                     "\n"
                     "IO Pool 2 41/43 [001] 100.000002:          9 page-faults: \n"
                     "\t            2000 main (/usr/bin/server)\n"
                     "\n"
                     "          server    41 100.000003:     750000 cpu-clock:ppp:      2010 "
                     "main+0x10 (/usr/bin/server)\n",
                     "IO Pool_2;[server];f(x) 12 ok:_[j];read;ns::Row::get_[i];vfs_read_[k] "
                     "250000\nserver;main 750000\n");
    assert_int_equal(import.unit.kind, UNIT_NANOSECONDS);
    assert_int_equal(import.skipped.count, 0);
    assert_non_null(strstr(import.remark.text, "only the first event, cpu-clock:ppp,"));

    assert_reads("worker 7 4242 cycles:\n\t10 leaf (/a)\n\t20 root (/a)\n",
                 "worker_7;root;leaf 1\n");
    assert_reads("db 42 [000] 5.5: sched:sched_switch: prev_comm=db prev_pid=42\n\t10 leaf (/a)\n",
                 "db;leaf 1\n");
}

static void test_pmp(void **state UNUSED) {
    struct import import = assert_reads(
        "Fri Dec 25 09:59:23 UTC 2026\n"
        "    187 wait(libc.so.6),call<void,(invoke.h:61),run<A,,Map<K, V>::get,operator(),??\n",
        "[unknown];operator();Map<K, V>::get;run<A,;call<void,;wait 187\n");
    assert_int_equal(import.unit.kind, UNIT_THREADS);
    assert_int_equal(import.skipped.count, 0);
    assert_reads("Fr 25. Dez 09:59:23 CET 2026\n      1 pause\n", "pause 1\n");
}

static void test_pmp_with_little_evidence(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"1 read(libc.so.6)\n1 poll(libc.so.6)\n", "poll 1\nread 1\n"},
        {"3 poll\n1 read,main\n1 futex\n", "futex 1\nmain;read 1\npoll 3\n"},
        {"2 ~Foo,main\n", "main;~Foo 2\n"},
        {"2 0x00007f12,main\n", "main;0x00007f12 2\n"},
        {"2 wait(my file.cc:3),main(my lib.so)\n", "main;wait 2\n"},
        {"2 run<(lambda at a.cc:1:2),int>,main\n", "main;run<(lambda at a.cc:1:2),int> 2\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_reads_cleanly(cases[i][0], cases[i][1]);
    struct import import =
        assert_reads("Fri Dec 25 09:59:23 UTC 2026\nwarning: no symbols\n3 poll\n", "poll 3\n");
    assert_int_equal(import.skipped.count, 1);

    struct import named = {.is_named_pmp = true};
    assert_refuses("3 poll\n1 read\n", "unknown format");
    assert_picks(named, "3 poll\n1 read\n", "poll 3\nread 1\n");
    assert_picks(named, "12 monkeys;main 3\n", "12 monkeys;main 3\n");
}

#define THREAD_DUMP                                                                                \
    "Full thread dump OpenJDK 64-Bit Server VM:\n\n"                                               \
    "\"main\" #1 prio=5 runnable\n   java.lang.Thread.State: RUNNABLE\n"                           \
    "\tat App.spin(App.java:3)\n\tat App$$Lambda$1/0x00007f01.run(Unknown Source)\n\n"             \
    "\"say \"hi\"\" #2 waiting for monitor entry\n   java.lang.Thread.State: BLOCKED (on object "  \
    "monitor)\n"                                                                                   \
    "\tat App.enter(App.java:9)\n\t- waiting to lock <0x01> (a java.lang.Object)\n\n"              \
    "\"Signal Dispatcher\" #4 daemon\n   java.lang.Thread.State: RUNNABLE\n\n"                     \
    "JNI global refs: 4, weak refs: 0\n\nFound one Java-level deadlock:\n"                         \
    "\"main\":\n\tat App.enter(App.java:9)\n"

static void test_jstack(void **state UNUSED) {
    struct import import =
        assert_reads(THREAD_DUMP THREAD_DUMP, "main;App$$Lambda$1.run_[j];App.spin_[j] 2\n");
    assert_int_equal(import.skipped.count, 0);

    import = (struct import){.wanted = PROFILE_TYPE(TYPE_OFFCPU)};
    CLEANUP(freep) char *waits = convert(THREAD_DUMP, &import);
    assert_string_equal(waits, "say \"hi\";App.enter_[j];[sleep] 1\n");

    assert_refuses("app | \"main\" #1\napp |    java.lang.Thread.State: RUNNABLE\n"
                   "app | \tat App.spin(App.java:3)\n",
                   "a prefix on each line");
}

static void test_text_that_is_no_profile(void **state UNUSED) {
    static const char *const texts[] = {
        "apples = 12\npears = 7\n",
        "retries: 3\ntimeout: 30\n",
        "We sold apples on day 12\nand pears on day 13\n",
        "2026-01-05 09:00:00 GET /a;v=1 200\n2026-01-05 09:00:01 GET /b;v=1 404\n",
        "it failed; trying again in 5\nit failed; trying again in 10\n",
        "\033[1;31mjob failed\033[0m 1\n\033[1;32mjob passed\033[0m 0\n",
        "09:00:00;INFO;trying again in 5\n09:00:05;INFO;trying again in 10\n",
        "09:00:00;1.5;2.5 3\n09:00:05;1.5;3.5 4\n",
        "Joe Smith 31\nAnn Jones 45\n",
        "1 20\n2 30\n3 40\ntotal 90\n",
        "1 2 3\n4 5 6\n",
        "12 34\n56 78\n",
        "cpu0 10 0 20 300\ncpu1 11 0 21 301\n",
        "requests{code=\"200\"} 10\nrequests{code=\"404\"} 2\n",
        "joe;1,5;2,5 3\nann;2,5;3,5 4\n",
        "Active:          1234567 kB\nCached:          7654321 kB\n",
        "cpu 1 2 3 4\ncpu0 1 2 3 4\nctxt 5\nbtime 6\nprocesses 7\n",
        "     1: 0000000000004a10     8 OBJECT\n     2: 0000000000004a18     8 OBJECT\n",
        "4\t./a\n12\t./b\n",
        "     12 main.c\n     30 util.c\n     42 total\n",
        "      2 Hello, world\n      1 Well, then\n",
        "abc1234 Fix the build (#12)\nabc1235 Fix it again (#13)\n",
        "id;maker;model\n1;Acme;Anvil 15\n2;Bolt;Nut 8\n",
        "/index.html 34\n/api/cart 7\n",
        "base-files 341\nbash 7164\nca-certificates 384\n",
        "main.c:12 340\nmain.c:14 22\n",
        "Introduction 1\nGetting started 5\nIndex 99\n",
        "; raised in version 2\nport 3\n",
        "read(3, \"a;b\", 10) = 3\nwrite(1, \"x;y\", 3)   = 3\nclose(3) = 0\n",
        "worker 1234 says: hello\nworker 1235 says: bye\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_refuses(texts[i], "unknown format");
    assert_refuses("    #0 0x4f12 in crash /src/a.c:3:4\n    #1 0x4f99 in main /src/a.c:9:1\n",
                   "it holds no stacks");
    assert_refuses("    #0 0x4f12 in crash (/src/a+0x4f12)\n    #1 0x4f99  (/src/a+0x4f99)\n",
                   "it holds no stacks");
    assert_picks((struct import){.is_named_folded = true}, "idle time 3\n", "idle time 3\n");
    assert_refuses("idle time 3\n", "give --type or end the file's name in .folded");
    assert_picks((struct import){.has_stated_type = true}, "idle time 3\n", "idle time 3\n");
}

static void test_counters_are_no_stacks(void **state UNUSED) {
    static const char *const texts[] = {
        "nr_free_pages 1995087\nnr_zone_inactive_anon 310\npgfault 393524150\n",
        "anon 4096\nfile 8192\nsock 0\nshmem 0\n",
        "usage_usec 2078\nuser_usec 1691\nsystem_usec 387\n",
        "Ip6InReceives   \t20\nIp6InDelivers   \t19\n",
        "Aborted_clients\t0\nBytes_sent\t7\n",
        "requests_total 10\nresident_bytes 2\n",
        "servers.web1.load 3 1767603600\nservers.web2.load 4 1767603600\n",
        "queue.depth 0.5 1767603600000\n",
        "disk.used;host=web1 42 1767603600\n",
        ".text   3408   4096\n.data     64  45696\n",
        "the 309\nof 210\nto 177\nor 138\nyou 106\nand 91\nwork 90\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_refuses(texts[i], "look like counters, not stacks; if they are, give --type");
        CLEANUP(freep) char *read = convert(texts[i], &(struct import){.has_stated_type = true});
        assert_null(strstr(read, "unknown format"));
    }
    struct import import = assert_reads("grind 3\nsift 2\n", "grind 3\nsift 2\n");
    assert_non_null(strstr(import.remark.text, "may be no profile"));
}

static void test_logs_with_semicolons_are_no_stacks(void **state UNUSED) {
    static const char *const texts[] = {
        "INFO;db;connections 12\nWARN;db;connections 90\n",
        "[ERROR] disk full;freed 3\n[INFO] all well;freed 0\n",
        "2026-01-05T09:00:00Z;INFO;started 1\n2026-01-05T09:00:01Z;ERROR;failed 2\n",
        "2026-01-05;shop;orders taken 12\n2026-01-06;shop;orders taken 17\n",
        "1767603600;web1;request done 200\n1767603601;web1;request failed 500\n",
        "worker started;pid 4100\nworker ended;exit code 1\n",
        "db;timeout;retrying after 30\ndb;timeout;retrying after 60\n",
        "shop;Could not reach the server 3\nshop;The queue is nearly full 90\n",
        "user=joe;action=login;status 200\nuser=ann;action=logout;status 204\n",
        "[1767603600] SERVICE ALERT: web1;HTTP;OK;HARD;2;HTTP OK 200\n",
        ": 1767603600:0;sleep 5\n: 1767603601:0;kill 1234\n",
        "cache;hit rate: 93\ncache;entries: 1200\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_refuses(texts[i], "look like a log, not stacks; if they are, give --type");
}

static void test_folded_of_any_tool(void **state UNUSED) {
    static const char *const texts[] = {
        "idle 2\nmain 3\n",
        "Map<K, V>::get(int, long) const 1\noperator new 2\n",
        "<module> (app.py:3) 1\nrun (app.py:9) 2\n",
        "GC Thread;do work 1\nVM Thread 2\nmain loop 3\n",
        "process 7:\"python a.py\";run (a.py:3) 1\n",
        "block in <main> - a.rb:3;sleep [c function] - (unknown) 1\n",
        "db;4100;0x401000;0x401200 1\n",
        "@work[3];run 1\n",
        "Lock;::run<int> 1\n",
        "2026-01-01T10:00:00;main;foo 3\n",
        "12:00:01;main;foo 5\n",
        "mysqld;12.3;foo 5\n",
        "all;10.0.0.1;10.0.0.2 5\n",
        "GC Thread#0 3\nWeb Content 5\njava 2\n",
        "0x7f12 3\n1234 2\n[unknown] 5\n",
        "add (/usr/lib/a.py:3);foo (/usr/lib/b.py:4) 5\n",
        "perf;PERF_RECORD_MMAP;x 5\n",
        "_raw_spin_lock 4\nclear_page_erms 9\nnr_running 1\nread_bytes 2\nswapper 90\n",
        "2026-01-01T10:00:00;java;GC Thread#0;G1Task::run 3\n",
        "env=prod;region=eu;serve;parse 3\n",
        "app;Logger::write;INFO 3\n",
        "app;serve;ERROR 1\napp;serve;parse 3\n",
        "Pool Worker;Row::operator= 3\n",
        "block in each - a.rb:3;block (2 levels) in run - a.rb:9 1\n",
        "pool-1-thread-1 3\nswapper 9\n",
        "app;shard=4;Worker 1200000000\n",
        "main loop;do some work 3\nmain loop;wait for input 1\n",
        "request;load the user from disk 3\nrequest;render page 1\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_reads_cleanly(texts[i], texts[i]);
    assert_picks((struct import){.is_named_folded = true}, "  add (/a.py:3);f (/b.py:4) 5\n",
                 "add (/a.py:3);f (/b.py:4) 5\n");
}

static void test_java_symbols_in_folded_text(void **state UNUSED) {
    assert_reads_cleanly("java;Lweb/Door;::<init>;Lweb/Key;::fit->LPin;::lift;read_[k] 4\n"
                         "java;Lweb/Door;::open(Lweb/Key;[I)Lweb/Room;;Interpreter 2\n"
                         "java;Lweb/Door$$Lambda/0x00007f01;::run_[j] 1\n",
                         "java;web.Door$$Lambda.run_[j] 1\n"
                         "java;web.Door.<init>_[j];web.Key.fit_[j];Pin.lift_[i];read_[k] 4\n"
                         "java;web.Door.open_[j];Interpreter 2\n");
}

#define PERF_FRAMES                                                                                \
    "\t            1195 leaf+0xc (/bin/db)\n\t            11f8 main+0x15 (/bin/db)\n"

static void test_perf_script_fields(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"io pool 2  4100 U       100.001000:       1000 cycles: ", "io pool_2;main;leaf 2000\n"},
        {"io pool 2    4100/4101    [003] K     2026-01-05 09:00:00.000001   100.001000: ",
         "io pool_2;main;leaf 2\n"},
        {"io pool 2  4100       1000 cycles: ", "io pool_2;main;leaf 2000\n"},
        {"io pool 2       1000 cycles: ", "io pool_2;main;leaf 2000\n"},
        {"io pool 2   100.001000: cycles: ", "io pool_2;main;leaf 2\n"},
        {"io pool 2 ", "io pool_2;main;leaf 2\n"},
        {"sshd: joe     7 cycles: ", "sshd: joe;main;leaf 2\n"},
        {"sshd: joe ", "sshd: joe;main;leaf 2\n"},
        {"dd     7 ", "dd;main;leaf 2\n"},
        {"#1     7   100.001000: ", "#1;main;leaf 2\n"},
        {":-1    -1 [001]   100.001000: cycles: ", ":-1;main;leaf 2\n"},
        {"db     7   100.001000: page-faults:     7f0000001000 table+0x8 (/bin/db)",
         "db;main;leaf 2\n"},
        {" 4100       1000 ", "main;leaf 2000\n"},
        {"", "main;leaf 2\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep)
        char *text = xasprintf("%1$s\n" PERF_FRAMES "\n%1$s\n" PERF_FRAMES "\n", cases[i][0]);
        assert_reads_cleanly(text, cases[i][1]);
    }
    assert_reads("db 7 1.000000: app:done: 12 rows (cached)\n", "db 1\n");
    assert_refuses("db 7 1.000000: cycles:\n\t            1195\n", "add sym to the fields");
    struct import import = assert_reads("db 7 1.000000: 25 cycles:\n\t            1195 (/bin/a)\n"
                                        "\t            11f8 (/bin/a)\n",
                                        "db;[a];[a] 25\n");
    assert_non_null(strstr(import.remark.text, "add sym to the fields"));
}

static void test_perf_script_side_records(void **state UNUSED) {
    struct import import =
        assert_reads("\t            11f8 main+0x15 (/bin/db)\n\n"
                     "db     7     1.000000: PERF_RECORD_NAMESPACES 7/7 - nr_namespaces: 7\n"
                     "\t\t[0/net: 7/0xeffffff9, 1/uts: 7/0xeffffffe,\n"
                     "PERF_RECORD_FINISHED_ROUND\n"
                     "db     7     1.000001:          5 cycles: \n" PERF_FRAMES "\n"
                     "db     7     1.000002: PERF_RECORD_LOST lost 12\n",
                     "db;main;leaf 5\n");
    assert_string_equal(import.remark.text, "perf lost 12 samples");
    assert_int_equal(import.skipped.count, 1);
}

static void test_perf_script_events(void **state UNUSED) {
    const char *text = "db 7 1.000001: 1 cpu_atom/cycles/P:\n" PERF_FRAMES "\n"
                       "db 7 1.000002: 20 cpu_core/instructions/:\n" PERF_FRAMES "\n"
                       "db 7 1.000003: 300 cpu_core/cycles/P:\n" PERF_FRAMES "\n"
                       "db 7 1.000004: 4000 page-faults:u:\n" PERF_FRAMES;
    assert_reads(text, "db;main;leaf 301\n");
    assert_picks((struct import){.event = "instructions"}, text, "db;main;leaf 20\n");
    assert_picks((struct import){.event = "cpu_core/cycles"}, text, "db;main;leaf 300\n");
    assert_picks((struct import){.event = "page-faults"}, text, "db;main;leaf 4000\n");
    assert_picks((struct import){.event = "page"}, text,
                 "it has no samples of page; its first is of cpu_atom/cycles/P");
}

static void test_perf_script_names(void **state UNUSED) {
    assert_reads_cleanly(
        "java 7 1.000001: cycles:\n"
        "\t 10 La/B;::c->Ld/E;::f->Lg/H;::i+0x40 (/tmp/perf-7.map)\n"
        "\t 20 a.B::c->d.E::f (/tmp/perf-7.map)\n"
        "\t 30 RegExp:a->b (/tmp/perf-7.map)\n"
        "\t 40 Box::operator->+0x1\n  box.h:3 (inlined)\n"
        "\t 50 main (/bin/java)\n  main.c:9\n insn: 48 01 c2\n|9        return run(1);\n",
        "java;main;Box::operator->_[i];RegExp:a->b_[j];a.B.c_[j];d.E.f_[i];a.B.c_[j];d.E.f_[i];"
        "g.H.i_[i] 1\n");
}

static void test_pmp_templates_and_operators(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"a<b,c<d,e>,4>(f.cc:1),g<h,i>,main", "main;g<h,i>;a<b,c<d,e>,4>"},
        {"K::operator<,K::operator>,main", "main;K::operator>;K::operator<"},
        {"K::operator<<(k.cc:1),K::operator->,main", "main;K::operator->;K::operator<<"},
        {"K::operator,,K::operator,(k.cc:1),K::operator,main",
         "main;K::operator;K::operator,;K::operator,"},
        {"cut<void,next,whole<a,b>,main", "main;whole<a,b>;next;cut<void"},
        {"cut<int(int,,whole<a,b>,main", "main;whole<a,b>;cut<int(int,"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *text = xasprintf("      2 %s\n", cases[i][0]);
        CLEANUP(freep) char *expected = xasprintf("%s 2\n", cases[i][1]);
        assert_reads_cleanly(text, expected);
    }
}

static void test_jstack_carriers(void **state UNUSED) {
    const char *text = "\"c-1\" #21\n   Carrying virtual thread #31\n\tat vm.Cont.run(C.java:1)\n\n"
                       "\"c-2\" #22\n   Carrying virtual thread #32\n\tat vm.Cont.run(C.java:1)\n"
                       "   Mounted virtual thread #32\n\tat App.leaf(A.java:1)\n"
                       "\tat App.task(A.java:2)\n\n"
                       "\"c-3\" #23\n   Carrying virtual thread #33\n\tat vm.Cont.run(C.java:1)\n"
                       "   Mounted virtual thread #33\n"
                       "\tat java.lang.VirtualThread.parkOnCarrierThread(V.java:1)\n";
    assert_picks((struct import){.wanted = PROFILE_TYPE(TYPE_WALL)}, text,
                 "c-1;vm.Cont.run_[j] 1\nc-2;vm.Cont.run_[j];App.task_[j];App.leaf_[j] 1\n"
                 "c-3;vm.Cont.run_[j];java.lang.VirtualThread.parkOnCarrierThread_[j];[sleep] 1\n");
}

static void test_jcmd(void **state UNUSED) {
    const char *stateless =
        "77\n2026-01-05T09:00:00Z\n21.0.2+13\n\n#1 \"a \"b\" virtual\"\n"
        "      java.base/java.lang.Object.wait(Native Method)\n"
        "      app//App$$Lambda/0x00007f01.run(Unknown Source)\n\n"
        "#2 \"Signal Dispatcher\"\n\n#3 \"\" virtual\n      App.task(A.java:2)\n";
    assert_reads_cleanly(stateless,
                         "[virtual];App.task_[j] 1\n"
                         "a \"b\" virtual;App$$Lambda.run_[j];java.lang.Object.wait_[j] 1\n");
    assert_picks((struct import){.wanted = PROFILE_TYPE(TYPE_CPU)}, stateless,
                 "it does not say which threads run and which wait; leave out --type");

    assert_picks((struct import){.wanted = PROFILE_TYPE(TYPE_WALL)},
                 "#1 \"a\" BLOCKED 2026-01-05T09:00:00Z\n    at App.enter(A.java:1)\n"
                 "    - waiting to lock <java.lang.Object@1>\n\n"
                 "#3 \"b\" virtual RUNNABLE 2026-01-05T09:00:00Z\n    at App.task(A.java:2)\n",
                 "a;App.enter_[j];[sleep] 1\nb;App.task_[j] 1\n");
}

#define JSON_DUMP                                                                                  \
    "{\"threadDump\": {\"threadContainers\": [{\"threads\": []}, {\"threads\": [{\"name\": \"\", " \
    "\"stack\": [\"App.task(A.java:2)\", "                                                         \
    "\"java.base\\/java.lang.VirtualThread.run(V.java:1)\"]}]}]}}\n"

static void test_jcmd_json(void **state UNUSED) {
    assert_reads_cleanly(JSON_DUMP JSON_DUMP,
                         "[virtual];java.lang.VirtualThread.run_[j];App.task_[j] 2\n");
    assert_refuses("{\n\"threadDump\": {\"threadC", "the JSON is damaged at line 2");
    assert_refuses("{\"threadDump\": 1}", "no list of threadContainers");
}

static void test_gdb(void **state UNUSED) {
    assert_reads_cleanly("Core was generated by `db'.\n"
                         "#0  0x0000000000401000 in ?? () from /lib/libz.so.1\n"
                         "(gdb) bt full\n"
                         "#0  0x0000000000401000 in ?? ()\n   from /lib/libz.so.1\n"
                         "#1  <signal handler called>\n"
                         "#2  Key::operator< (this=0x1, \n    s=0x2 \"a (b\") at k.cc:3\n"
                         "        count = 12\n"
                         "--Type <RET> for more, q to quit, c to continue without paging--c"
                         "#3  \033[33msort<int>\033[m\n    (n=1) at k.cc:9\nNo locals.\n"
                         "#4  0x0000000000401200 in void run<int>(int) [clone .cold] ()\n"
                         "#5  0x0000000000401300 in operator new (n=1) at new.cc:1\n"
                         "(gdb) up\n#1  <signal handler called>\n"
                         "(gdb) bt 1\n#0  poll () at poll.c:1\n(More stack frames follow...)\n",
                         "[truncated];poll 1\n"
                         "operator new;run<int>;sort<int>;Key::operator<_[i];"
                         "<signal handler called>;[libz.so.1] 1\n");

    struct import import =
        assert_reads_cleanly("Thread 2 (Thread 0x7f01 (LWP 8) \"io (2)\"):\n#0  0x01 in poll ()\n\n"
                             "Thread 1 (Thread 0x7f02 (LWP 7) \"db\"):\n#0  f () at a.c:1\n"
                             "#1  main () at a.c:2\n",
                             "db;main;f 1\nio (2);poll 1\n");
    assert_true(import.owners.thread);
    assert_reads_cleanly("PID 7 - process\nTID 7:\n#0  0x00007f01 poll\n#1  0x00007f02\n"
                         "#2  0x00007f03 main - /bin/db\n",
                         "main;[unknown];poll 1\n");
    assert_reads_cleanly("#0 \u00a0leaf () at a.c:1\n#1\u00a0 0x01 in main ()\n", "main;leaf 1\n");
    import = assert_reads("#0  0x01 in a ()\n#1  0x02 in b ()\n...\n#8  0x03 in c ()\n"
                          "#9  0x04 in main ()\n",
                          "[truncated];b;a 1\n");
    assert_int_equal(import.skipped.count, 1);
}

static void test_bpftrace(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"@[\n    leaf+1\n    Key::operator++1\n]: 2\n@[]: 1\n",
         "Key::operator+;leaf 2\n[unknown] 1\n"},
        {"@[\n    submit_bio+1\n    kthread+2\n]: 2\n", "kthread_[k];submit_bio_[k] 2\n"},
        {"@us[io, 2, \n    read+1\n    main+2\n, \n    a+1\n]: 2\n@us[db, 7, , \n    b+1\n]: 3\n",
         "db,_7;b_[k] 3\nio,_2;main;read;a_[k] 2\n"},
        {"@opened[db, ]: 9\n@[\n    f+1\n]: 2\n", "f 2\n"},
        {"@[\n    a+1\n,\n    b+1\n,db]: 2\n", "db;b;a_[k] 2\n"},
        {"@[\n\t401000 f(int)+12 (/bin/db)\n, \n\tffffffff81000010 a+1\n]: 2\n", "f;a_[k] 2\n"},
        {"@[\nffffffff81000010\n, \n401000\n]: 2\n", "0x401000;0xffffffff81000010_[k] 2\n"},
        {"@[\n        [inlined] f+0@/a.c:1\n        g+3@/a.c:2\n]: 2\n", "g;f_[i] 2\n"},
        {"Attaching 2 probes...\n^C\n@n: 4\n@start[7]: 99\n@[\n    f+1\n]: 2\n12:00:01\n"
         "@[\n    f+2\n]: 3\n",
         "f 5\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_reads_cleanly(cases[i][0], cases[i][1]);

    const char *two = "@a[\n    f+1\n]: 2\n@b[\n    g+1\n]: 3\n";
    assert_non_null(strstr(assert_reads(two, "f 2\n").remark.text, "only the first map, @a,"));
    assert_picks((struct import){.event = "@b"}, two, "g 3\n");
    assert_refuses("@[\n    f+1\n]:\n[2, 4)   1 |@@@|\n", "use count() or sum()");
    assert_refuses("@[db]: 3\n", "none of its maps");
}

static void test_jeprof_raw(void **state UNUSED) {
    assert_reads_cleanly("--- symbol\nbinary=db\n0x0000000000000110 It::operator--(int)--grow\n"
                         "0x000000000000020f main<0000000000000200>--main\n0x0210 after_main\n---\n"
                         "--- heap\nheap profile: 1: 64 [1: 64] @ heapprofile\n"
                         "1: 64 [1: 64] @ 0x110 0x210\n",
                         "main;It::operator--;grow_[i] 64\n");
    assert_refuses("--- symbol\nbinary=db\n---\n--- heap\n", "has names but no profile");
    assert_refuses("--- symbol\n---\n--- contention\n", "neither of the heap nor of the CPU");
}

static void test_errors_say_what_was_found(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"", "it is empty"},
        {"# only a comment\n", "it holds no stacks"},
        {"main 0\n", "it holds no stacks"},
        {"Dear \033[31mreader\n", "unknown format, which begins \"Dear ?[31mreader\""},
        {"PERFILE2h", "this is a perf.data file"},
        {"# To display the perf.data header info\n", "this is the output of perf report"},
        {"\x1f\x8b\x08", "the gzip data is cut short"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *message = convert(cases[i][0], &(struct import){0});
        if (!text_after(message, cases[i][1]))
            fail_msg("%s", message);
    }
}

static void test_symbol_names(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"(anonymous namespace)::run(void (*)(int))", "(anonymous namespace)::run"},
        {"(anonymous namespace)::run", "(anonymous namespace)::run"},
        {"Box::operator()(int) const", "Box::operator()"},
        {"Box::operator()", "Box::operator()"},
        {"main.(*Server).Run", "main.(*Server).Run"},
        {"core::ptr::drop::h67c9877e6f2a615c", "core::ptr::drop"},
        {"malloc@plt", "malloc@plt"},
        {"std::pair<int, long> ns::sort<int>(int*)", "ns::sort<int>"},
        {"bool operator< <int>(Key<int>)", "operator< <int>"},
        {"_$LT$$RF$a..B$u20$as$u20$c..D$GT$::e::_$u7b$$u7b$closure$u7d$$u7d$::h67c9877e6f2a615c",
         "<&a::B as c::D>::e::{{closure}}"},
        {"Outer::$_0::operator()", "Outer::$_0::operator()"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *name = xstrdup(cases[i][0]);
        symbol_name_shorten(name);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_folded),
        cmocka_unit_test(test_folded_that_looks_like_something_else),
        cmocka_unit_test(test_lines_across_reads),
        cmocka_unit_test(test_line_limit),
        cmocka_unit_test(test_perf_script),
        cmocka_unit_test(test_pmp),
        cmocka_unit_test(test_pmp_with_little_evidence),
        cmocka_unit_test(test_jstack),
        cmocka_unit_test(test_text_that_is_no_profile),
        cmocka_unit_test(test_counters_are_no_stacks),
        cmocka_unit_test(test_logs_with_semicolons_are_no_stacks),
        cmocka_unit_test(test_folded_of_any_tool),
        cmocka_unit_test(test_java_symbols_in_folded_text),
        cmocka_unit_test(test_perf_script_fields),
        cmocka_unit_test(test_perf_script_side_records),
        cmocka_unit_test(test_perf_script_events),
        cmocka_unit_test(test_perf_script_names),
        cmocka_unit_test(test_pmp_templates_and_operators),
        cmocka_unit_test(test_jstack_carriers),
        cmocka_unit_test(test_jcmd),
        cmocka_unit_test(test_jcmd_json),
        cmocka_unit_test(test_gdb),
        cmocka_unit_test(test_bpftrace),
        cmocka_unit_test(test_jeprof_raw),
        cmocka_unit_test(test_errors_say_what_was_found),
        cmocka_unit_test(test_symbol_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
