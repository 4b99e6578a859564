/* Finds, among valid words, the one that a misspelt word most likely stands for. */
#pragma once

#include <stddef.h>

/* Start with {.word = ...} and offer each candidate. */
struct suggestion {
    const char *word;
    const char *nearest; /* NULL while nothing is near enough */
    size_t distance;
    char text[96];
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* The end of a message: "; did you mean 'x'?", or else `otherwise`. */
const char *suggestion_text(struct suggestion *suggestion, const char *otherwise);
