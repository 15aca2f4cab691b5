/* What a reader must be told wherever a case's figures are shown. */
#ifndef HARNESS_CAVEATS_H
#define HARNESS_CAVEATS_H

enum caveat {
    CAVEAT_OVERSUBSCRIBED,
    CAVEAT_ADAPTER,
    CAVEAT_HANDLES,
    CAVEAT_WEAK_ORDER,
    CAVEAT_BOUND,
    CAVEAT_DISTURBED, /* every trial was; otherwise those that were are left out */
    CAVEAT_COUNT
};

extern const char *const caveat_words[CAVEAT_COUNT];

/* The first few apply where these columns are above 0. */
enum { COUNTED_CAVEATS = CAVEAT_HANDLES + 1 };
extern const char *const caveat_columns[COUNTED_CAVEATS];

/* The one that a cell of the column "order" calls for; CAVEAT_COUNT for none. */
enum caveat caveat_of_order(const char *order);

#endif
