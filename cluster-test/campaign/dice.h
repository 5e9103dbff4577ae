/* Seeded choices. POSIX fixes the generator, so a seed means the same everywhere. */
#ifndef CAMPAIGN_DICE_H
#define CAMPAIGN_DICE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct dice {
    unsigned short state[3];
};

/* The streams of one seed are unrelated, and so are neighbouring seeds. */
static inline struct dice dice_new(uint64_t seed, uint64_t stream)
{
    uint64_t mixed = (seed * 1000003 + stream) * UINT64_C(0x9e3779b97f4a7c15);
    return (struct dice){{(unsigned short)(mixed >> 48), (unsigned short)(mixed >> 32),
                          (unsigned short)(mixed >> 16)}};
}

static inline unsigned dice_below(struct dice *dice, unsigned limit)
{
    return (unsigned)(erand48(dice->state) * limit);
}

/* Both ends are included. */
static inline int64_t dice_between(struct dice *dice, unsigned low, unsigned high)
{
    return low + dice_below(dice, high - low + 1);
}

static inline bool dice_one_in(struct dice *dice, unsigned odds)
{
    return dice_below(dice, odds) == 0;
}

#endif
