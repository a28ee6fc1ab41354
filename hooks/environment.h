/* Observers that the environment asks for: KILN_HOOKS, KILN_TRACE and their kin. */
#ifndef HOOKS_ENVIRONMENT_H
#define HOOKS_ENVIRONMENT_H

#include "kiln.h"

/* Starts them, once in a process; each runtime's creation calls it first. An observer that cannot
 * start is an error each time, since a profile that is silently empty misleads. */
kiln_status hooks_start_from_environment(void);

#endif
