#include "unwind/compile.h"

#include "unwind/cfi.h"
#include "unwind/x86_64/analysis.h"
#include "unwind/x86_64/go_rules.h"
#include "unwind/x86_64/repairs.h"
#include "unwind/x86_64/stubs.h"

int unwind_table_compile(Elf *binary, Elf *debug, struct unwind_table *table) {
    CLEANUP(draft_clear) struct draft draft = {0};
    int r = draft_init(&draft, binary);
    if (r < 0)
        return r;

    /* From the most trusted source to the least. */
    cfi_add_eh_frame(&draft);
    repairs_apply(&draft);
    go_rules_add(&draft);
    stubs_add(&draft);
    cfi_add_debug_frame(&draft, binary);
    cfi_add_debug_frame(&draft, debug);
    analysis_fill_gaps(&draft, debug);
    return draft_pack(&draft, table);
}

void unwind_table_clear(struct unwind_table *table) {
    if (!table)
        return;
    free(table->words);
    free(table->functions);
    *table = (struct unwind_table){0};
}
