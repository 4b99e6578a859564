#include "symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#include "util/base.h"
#include "util/text.h"

/* Without this, libiberty declares a basename that clashes with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

enum {
    /* The C++ demangler takes some 100 bytes of stack for each byte of the symbol. */
    MAX_SYMBOL_SIZE = 8192,
    PATIENCE_USEC = 100 * 1000,
    SIGNAL_STACK_SIZE = 64 << 10,
};

enum escape {
    ESCAPE_FULL = 1,
    ESCAPE_FAULT,
};

struct output {
    char *text;
    size_t length;
    sigjmp_buf escape;
    volatile sig_atomic_t ticks;
};

static _Thread_local struct output *volatile running;

static bool is_clone_word(const char *word, size_t length, bool numbered) {
    static const struct {
        const char *word;
        bool needs_number;
    } clones[] = {
        {"cold", false},  {"localalias", false}, {"isra", true},        {"constprop", true},
        {"part", true},   {"llvm", true},        {"lto_priv", true},    {"clone", true},
        {"__uniq", true}, {"__part", true},      {"specialized", true},
    };
    for (size_t i = 0; i < COUNT_OF(clones); i++)
        if (strlen(clones[i].word) == length && memcmp(clones[i].word, word, length) == 0)
            return numbered || !clones[i].needs_number;
    return false;
}

/* The length without the last clone suffix; `length` if it ends in none. */
static size_t without_clone_suffix(const char *symbol, size_t length) {
    size_t end = length;
    while (end > 0 && isdigit((unsigned char)symbol[end - 1]))
        end--;
    bool numbered = end > 0 && end < length && symbol[end - 1] == '.';
    end = numbered ? end - 1 : length;

    const char *dot = memrchr(symbol, '.', end);
    if (!dot || dot == symbol ||
        !is_clone_word(dot + 1, (size_t)(symbol + end - dot - 1), numbered))
        return length;
    return (size_t)(dot - symbol);
}

size_t symbol_stem_length(const char *symbol) {
    size_t length = strcspn(symbol, "@");
    for (size_t shorter; (shorter = without_clone_suffix(symbol, length)) < length;)
        length = shorter;
    return length;
}

/* Returns false once the name is full. */
static bool append(struct output *output, const char *text, size_t length) {
    size_t room = DEMANGLED_SIZE - 1 - output->length;
    size_t taken = length < room ? length : room;
    memcpy(output->text + output->length, text, taken);
    output->length += taken;
    output->text[output->length] = '\0';
    if (taken < length)
        memcpy(output->text + DEMANGLED_SIZE - sizeof("..."), "...", sizeof("..."));
    return taken == length;
}

/* A short symbol can stand for gigabytes of text, so the demangler is not left to finish. */
static void on_text(const char *text, size_t length, void *data) {
    struct output *output = data;
    if (!append(output, text, length))
        siglongjmp(output->escape, ESCAPE_FULL);
}

/* The demangler keeps the parameter list of the function that a thunk leads to. */
static void drop_thunk_parameters(char *name) {
    char *at = strstr(name, " thunk to ") ? strrchr(name, ')') : NULL;
    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

static bool run_demanglers(const char *symbol, struct output *output) {
    /* Rust goes first: its older symbols are valid C++ too. */
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, on_text, output))
        return true;
    output->length = 0;
    if (!cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, on_text, output))
        return false;
    if (text_after(symbol, "_ZT"))
        drop_thunk_parameters(output->text);
    return true;
}

static bool try_demangling(const char *symbol, struct output *output) {
    switch (sigsetjmp(output->escape, false)) {
    case 0:
        running = output;
        return run_demanglers(symbol, output);
    case ESCAPE_FULL:
        return true;
    default:
        return false;
    }
}

const char *demangle(const char *symbol, char name[DEMANGLED_SIZE]) {
    size_t length = symbol_stem_length(symbol);
    name[0] = '\0';
    struct output output = {.text = name};
    if (length < MAX_SYMBOL_SIZE && (text_after(symbol, "_Z") || text_after(symbol, "_R"))) {
        char stem[MAX_SYMBOL_SIZE];
        memcpy(stem, symbol, length);
        stem[length] = '\0';
        bool done = try_demangling(stem, &output);
        running = NULL;
        if (done && output.length > 0)
            return name;
    }
    output.length = 0;
    append(&output, symbol, length);
    return name;
}

static struct sigaction usual_crash_action;

static void on_crash(int number) {
    if (running)
        siglongjmp(running->escape, ESCAPE_FAULT);
    sigaction(number, &usual_crash_action, NULL);
    raise(number);
}

static void on_tick(int number UNUSED) {
    if (running && ++running->ticks > 1)
        siglongjmp(running->escape, ESCAPE_FAULT);
}

void demangle_survive_faults(void) {
    static char signal_stack[SIGNAL_STACK_SIZE];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);

    /* The jump does not restore the signal mask, which would cost a system call for each symbol. */
    struct sigaction action = {.sa_flags = SA_NODEFER | SA_ONSTACK | SA_RESTART};
    action.sa_handler = on_crash;
    sigaction(SIGSEGV, &action, &usual_crash_action);
    action.sa_handler = on_tick;
    sigaction(SIGVTALRM, &action, NULL);

    struct timeval period = {.tv_usec = PATIENCE_USEC};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
}
