#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "binary_lab.h"
#include "symbols/demangle.h"
#include "util/clock.h"
#include "util/text.h"

static void test_spellings(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"main", "main"},
        {"", ""},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"parse.cold", "parse"},
        {"parse.cold.12", "parse"},
        {"parse.constprop.0.isra.0.part.3.cold", "parse"},
        {"parse.llvm.8834726159", "parse"},
        {"parse.lto_priv.0", "parse"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"runtime.init.0", "runtime.init.0"},
        {"main.part", "main.part"},
        {".cold", ".cold"},
        {"_ZN2ns5Class6methodEiPKc", "ns::Class::method"},
        {"_ZNK2ns5Class3getEv.isra.0.cold", "ns::Class::get"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi@@V_1",
         "std::vector<int, std::allocator<int> >::push_back"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_ZN3FooclEi", "Foo::operator()"},
        {"_ZThn8_N3Foo3barEPFviE", "non-virtual thunk to Foo::bar"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42",
         "app::main::{{closure}}"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"_ZN3broken", "_ZN3broken"},
        {"_Resume", "_Resume"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[DEMANGLED_SIZE];
        assert_string_equal(demangle(cases[i][0], name), cases[i][1]);
    }
}

/* Each template argument names the one before it twice, which makes some 2^33 copies. `template`
 * is the number by which the symbol refers to the template `a`. */
static void write_doubling(char *symbol, const char *head, size_t template, const char *tail) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    symbol += sprintf(symbol, "%s1aIiE", head);
    for (size_t i = template + 1; digits[i]; i++)
        symbol += sprintf(symbol, "S%c_IS%c_S%c_E", digits[template], digits[i], digits[i]);
    sprintf(symbol, "%s", tail);
}

static void test_symbol_that_expands_without_end(void **state UNUSED) {
    char symbol[1024];
    write_doubling(symbol, "_Z1fI", 0, "Evv");
    char name[DEMANGLED_SIZE];
    assert_non_null(text_after(demangle(symbol, name), "f<a<int>, a<a<int>, a<int> >"));
    assert_int_equal(strlen(name), DEMANGLED_SIZE - 1);
    assert_true(text_ends_with(name, "..."));
}

/* With a small stack, deep nesting really does crash the demangler. */
static bool survives_a_crash(void) {
    static char symbol[8000] = "_Z1fI";
    memset(strchr(symbol, '\0'), 'P', sizeof(symbol) - 16);
    sprintf(strchr(symbol, '\0'), "iEvv");
    signal(SIGSEGV, SIG_DFL);
    setrlimit(RLIMIT_STACK, &(struct rlimit){256 << 10, 256 << 10});
    demangle_survive_faults();

    char name[DEMANGLED_SIZE];
    for (int i = 0; i < 2; i++)
        if (!text_after(demangle(symbol, name), "_Z1fIPPP"))
            return false;
    return text_equal(demangle("_ZN2ns4nextEv", name), "ns::next");
}

/* In a pack expansion the demangler searches all the copies before it prints any. */
static bool survives_a_hang(void) {
    char symbol[1024];
    char name[DEMANGLED_SIZE];
    write_doubling(symbol, "_Z1fIDp1bI", 1, "EEvv");
    demangle_survive_faults();
    return text_equal(demangle(symbol, name), symbol) &&
           clock_now(CLOCK_PROCESS_CPUTIME_ID) > 50 * USEC_PER_MSEC && /* it was no syntax error */
           text_equal(demangle("_ZN2ns4nextEv", name), "ns::next");
}

static void assert_in_child(bool (*check)(void)) {
    pid_t child = fork();
    if (child == 0)
        _exit(!check());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void test_crash_or_hang_costs_one_symbol(void **state UNUSED) {
    assert_in_child(survives_a_crash);
    assert_in_child(survives_a_hang);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_symbol_that_expands_without_end),
        cmocka_unit_test(test_crash_or_hang_costs_one_symbol),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
