/* A toy server for ./bootstrap demo: its workers compute, wait for a lock and wait for a "disk". */
#include "workload.h"

enum {
    WORKERS = 3
};

static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME static void parse_request(void) {
    BURN(500000);
}

FRAME static void compare_rows(void) {
    BURN(3000000);
}

FRAME static void scan_table(void) {
    BURN(1500000);
}

FRAME static void run_query(void) {
    scan_table();
    compare_rows();
}

FRAME static void wait_for_disk(void) {
    usleep(8000);
}

FRAME static void commit(void) {
    pthread_mutex_lock(&journal_lock);
    wait_for_disk();
    pthread_mutex_unlock(&journal_lock);
}

FRAME static void *serve(void *unused) {
    (void)unused;
    for (;;) {
        parse_request();
        run_query();
        commit();
    }
    return NULL;
}

int main(void) {
    for (int i = 1; i < WORKERS; i++)
        start_thread(serve, NULL);
    serve(NULL);
}
