#include "symbols/dwarf_names.h"

#include <dwarf.h>

#include "symbols/demangle.h"
#include "symbols/dwarf_walk.h"
#include "util/compare.h"
#include "util/text.h"

enum {
    /* What is remembered is forgotten past these sizes. */
    MAX_KNOWN = 1 << 20,
    MAX_SCOPES = 1 << 20,
    MAX_REFERENCES = 16,
    MAX_QUALIFIERS = 32,
};

/* An entry that has children, and where they end. DWARF has no way from a child to its parent. */
struct scope {
    Dwarf_Off start;
    Dwarf_Off end;
    size_t parent; /* its index plus one, or 0 */
};

typedef VECTOR(struct scope) scope_vector;

static void list_scopes(scope_vector *scopes, Dwarf_Die *die, size_t parent, Dwarf_Off end,
                        int depth) {
    Dwarf_Die child;
    if (depth > DWARF_MAX_DEPTH || dwarf_child(die, &child) != 0)
        return;
    for (bool more = true; more;) {
        Dwarf_Die current = child;
        more = dwarf_siblingof(&current, &child) == 0;
        Dwarf_Off current_end = more ? dwarf_dieoffset(&child) : end;
        int tag = dwarf_tag(&current);
        if (tag == DW_TAG_lexical_block) {
            list_scopes(scopes, &current, parent, current_end, depth + 1);
        } else if ((dwarf_tag_is_scope(tag) || tag == DW_TAG_subprogram) &&
                   dwarf_haschildren(&current) > 0) {
            VECTOR_PUSH(scopes, (struct scope){dwarf_dieoffset(&current), current_end, parent});
            list_scopes(scopes, &current, scopes->count, current_end, depth + 1);
        }
    }
}

static void free_scopes(void *value) {
    scope_vector *scopes = value;
    VECTOR_CLEAR(scopes);
    free(scopes);
}

static const scope_vector *scopes_around(struct dwarf_namer *namer, Dwarf_Die *die) {
    scope_vector *scopes = table_get(&namer->scopes, (uintptr_t)die->cu);
    if (scopes)
        return scopes;
    if (namer->scope_count > MAX_SCOPES) {
        table_clear(&namer->scopes, free_scopes);
        namer->scope_count = 0;
    }
    scopes = NEW(scope_vector);
    Dwarf_Die unit;
    if (dwarf_diecu(die, &unit, NULL, NULL))
        list_scopes(scopes, &unit, 0, UINT64_MAX, 0);
    table_put(&namer->scopes, (uintptr_t)die->cu, scopes);
    namer->scope_count += scopes->count;
    return scopes;
}

static bool find_parent(struct dwarf_namer *namer, Dwarf_Die *die, Dwarf_Die *parent) {
    const scope_vector *scopes = scopes_around(namer, die);
    Dwarf_Off offset = dwarf_dieoffset(die);
    size_t before = COUNT_LEADING(scopes->count, i, scopes->items[i].start < offset);
    while (before > 0 && scopes->items[before - 1].end <= offset)
        before = scopes->items[before - 1].parent;
    return before > 0 &&
           dwarf_offdie(dwarf_cu_getdwarf(die->cu), scopes->items[before - 1].start, parent);
}

/* Only the declaration sits inside its namespace and class. */
static Dwarf_Die declaration_of(Dwarf_Die die) {
    for (int i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Attribute reference;
        Dwarf_Die target;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(&die, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &target))
            break;
        die = target;
    }
    return die;
}

static const char *symbol_of(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    if (dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) ||
        dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute))
        return dwarf_formstring(&attribute);
    return NULL;
}

static bool is_mangled(const char *symbol) {
    return symbol && symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static bool has_call_operator(Dwarf_Die *type) {
    DIE_FOREACH (member, type) {
        const char *name = dwarf_diename(&member);
        if (name && text_after(name, "operator()"))
            return true;
    }
    return false;
}

static const char *own_name(Dwarf_Die *die) {
    const char *name = dwarf_diename(die);
    if (name)
        return name;
    if (dwarf_tag(die) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return has_call_operator(die) ? "{lambda}" : "{unnamed type}";
}

/* For C++ functions with no symbol: GCC gives none to static ones, nor to lambdas. */
static void qualify(struct dwarf_namer *namer, Dwarf_Die *die, int depth,
                    char text[DEMANGLED_SIZE]) {
    const char *symbol = symbol_of(die);
    if (is_mangled(symbol) && dwarf_tag(die) == DW_TAG_subprogram) {
        demangle(symbol, text);
        return;
    }
    Dwarf_Die declaration = declaration_of(*die);
    Dwarf_Die parent;
    text[0] = '\0';
    if (depth < MAX_QUALIFIERS && find_parent(namer, &declaration, &parent))
        qualify(namer, &parent, depth + 1, text);
    size_t length = strlen(text);
    snprintf(text + length, DEMANGLED_SIZE - length, "%s%s", length ? "::" : "", own_name(die));
}

/* With link-time optimisation the code's unit may be of another language than the declaration's,
 * and a unit that dwz made has none. */
static bool has_scopes(Dwarf_Die *declaration) {
    Dwarf_Die unit;
    int language = dwarf_diecu(declaration, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language != DW_LANG_C && language != DW_LANG_C89 && language != DW_LANG_C99 &&
           language != DW_LANG_C11 && language != DW_LANG_Go;
}

static uint32_t make_name(struct dwarf_namer *namer, Dwarf_Die *declaration, const char *symbol) {
    char text[DEMANGLED_SIZE];
    const char *name = dwarf_diename(declaration);
    if (symbol)
        demangle(symbol, text);
    else if (!name)
        return 0;
    else if (has_scopes(declaration))
        qualify(namer, declaration, 0, text);
    else
        snprintf(text, sizeof(text), "%s", name);
    return names_add(namer->names, text);
}

uint32_t dwarf_namer_name(struct dwarf_namer *namer, Dwarf_Die *function) {
    /* A symbol that is not mangled is an assembler alias, such as glibc's __GI_ names. */
    const char *symbol = symbol_of(function);
    if (!is_mangled(symbol))
        symbol = NULL;
    Dwarf_Die declaration = declaration_of(*function);
    uintptr_t key = symbol ? (uintptr_t)symbol : (uintptr_t)declaration.addr;
    uint32_t name = (uint32_t)(uintptr_t)table_get(&namer->known, key);
    if (name)
        return name;

    if (namer->known.count > MAX_KNOWN)
        table_clear(&namer->known, NULL);
    name = make_name(namer, &declaration, symbol);
    if (name)
        table_put(&namer->known, key, (void *)(uintptr_t)name); /* NOLINT(*-no-int-to-ptr) */
    return name;
}

void dwarf_namer_clear(struct dwarf_namer *namer) {
    table_clear(&namer->known, NULL);
    table_clear(&namer->scopes, free_scopes);
    namer->scope_count = 0;
}
