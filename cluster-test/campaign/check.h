/* Judges a history against the guarantees, under exactly the assumptions that they state. */
#ifndef CAMPAIGN_CHECK_H
#define CAMPAIGN_CHECK_H

#include "history.h"

enum check {
    CHECK_EXCLUSION,
    CHECK_FENCES,
    CHECK_PROGRESS,
    CHECK_KEYS,
    CHECK_COUNT
};

enum finding {
    FINDING_NONE,
    FINDING_EXCUSED, /* it happened, but the run had broken an assumption of the guarantee */
    FINDING_VIOLATION
};

struct verdict {
    size_t violations[CHECK_COUNT];
    size_t excused[CHECK_COUNT];
};

const char *check_name(enum check check);

/* For two different turns, in either order. */
enum finding check_overlap(const struct history *history, const struct turn *a,
                           const struct turn *b);

/* Describes the first few violations of each check on `out`, unless that is NULL. */
struct verdict check_history(const struct history *history, FILE *out);

#endif
