#include "config/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_WORD = 48,
    MIN_ABBREVIATION = 3,
};

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Letters added, dropped, changed, or swapped with a neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t cost[MAX_WORD + 1][MAX_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate) {
    size_t length = strlen(suggestion->word);
    size_t candidate_length = strlen(candidate);
    if (length > MAX_WORD || candidate_length > MAX_WORD)
        return;

    size_t distance = edit_distance(suggestion->word, length, candidate, candidate_length);
    bool one_holds_the_other =
        MIN(length, candidate_length) >= MIN_ABBREVIATION &&
        (strcasestr(candidate, suggestion->word) || strcasestr(suggestion->word, candidate));
    bool near = one_holds_the_other || distance <= (MAX(length, candidate_length) + 1) / 3;
    if (near && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(struct suggestion *suggestion, const char *otherwise) {
    if (!suggestion->nearest)
        return otherwise;
    snprintf(suggestion->text, sizeof(suggestion->text), "; did you mean '%s'?",
             suggestion->nearest);
    return suggestion->text;
}
