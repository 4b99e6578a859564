/* Brings the names that other tools give to Java methods to stackd's: com.shop.Cart.total. */
#pragma once

#include "formats/input.h"

/* For a perf map's Lcom/shop/Cart;::total, or a chain of inlined calls such as A;::a->B;::b,
 * returns the folded frames, with their suffixes. Returns NULL for any other symbol. */
char *java_name_unfold(const char *symbol);

/* bcc folds such symbols as they are, semicolons and all. Returns the stack with each of them
 * unfolded, or NULL if it has none. */
char *java_name_repair_folded(struct span stack);

/* The method in a line of a stack trace, such as java.base/java.lang.Thread.run(Thread.java:1).
 * Returns NULL if the line is no such thing. */
char *java_name_of_element(const char *element);
