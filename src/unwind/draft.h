/* A table in the making, by ELF address. Each source of unwind data adds what it knows. */
#pragma once

#include "unwind/compile.h"
#include "unwind/image.h"
#include "unwind/spans.h"
#include "util/table.h"

/* Every draft starts with these rules. */
enum {
    DRAFT_UNKNOWN,
    DRAFT_END,
    DRAFT_STOP,
};

struct draft {
    struct image image;
    struct spans rows;      /* sorted; values are numbers of rules */
    struct spans functions; /* sorted */
    struct spans fallbacks; /* sorted; rows for wherever the analysis of code finds no rule */
    VECTOR(struct unwind_rule) rules;
    struct table rule_numbers;
};

int draft_init(struct draft *draft, Elf *binary);
void draft_clear(struct draft *draft);

/* The number of `rule`, which is added if it is new. DRAFT_STOP once the table has no room. */
uint32_t draft_rule(struct draft *draft, const struct unwind_rule *rule);

/* Lays the draft out by file offset, as the kernel reads it. */
int draft_pack(const struct draft *draft, struct unwind_table *table);
