#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "util/alloc.h"
#include "web/address_book.h"

static void assert_named(struct address_book *book, uint64_t address, const char *name) {
    CLEANUP(freep) char *found = address_book_find(book, address);
    assert_string_equal(found ? found : "(unknown)", name);
}

static void test_a_full_book_forgets_but_never_misnames(void **state UNUSED) {
    struct address_book *book = address_book_new(4096);
    uint64_t once = address_book_add(book, "once");
    uint64_t often = address_book_add(book, "often");
    for (int i = 0; i < 1000; i++) {
        CLEANUP(freep) char *name = xasprintf("function%d", i);
        uint64_t address = address_book_add(book, name);
        assert_true(address <= INT64_MAX);
        assert_named(book, address, name);
        assert_named(book, address - 1, name);
        assert_named(book, often, "often");
        if (i % 20 == 0)
            assert_int_equal(address_book_add(book, "often"), often);
    }
    assert_named(book, once, "(unknown)");
    assert_int_equal(address_book_add(book, "once"), once);
    address_book_free(book);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_full_book_forgets_but_never_misnames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
