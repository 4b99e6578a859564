/* Made-up addresses for frame names, for a client that wants addresses first and names later.
 *
 * An address is a hash of its name, so it never comes to mean another one. The book forgets the
 * names that were used longest ago. Thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct address_book;

/* Holds about `most_bytes`, and always the names last added that fill half of that. */
struct address_book *address_book_new(size_t most_bytes);
void address_book_free(struct address_book *book);

uint64_t address_book_add(struct address_book *book, const char *name);
/* Also takes the address less one. Returns a copy of the name, or NULL. */
char *address_book_find(struct address_book *book, uint64_t address);
