/* Draws a history: who held what, above the faults of each node and client. */
#ifndef CAMPAIGN_TIMELINE_H
#define CAMPAIGN_TIMELINE_H

#include "history.h"

void timeline_write_svg(const struct history *history, FILE *out);

#endif
