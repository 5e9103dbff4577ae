/* One run, from its seed to the last check. */
#ifndef REDLOCK_SIM_RUN_H
#define REDLOCK_SIM_RUN_H

#include "plan.h"

/* With a NULL profile, the seed picks one. Returns the run's digest. */
uint64_t run_seed(uint64_t seed, const sim_profile *profile);

#endif
