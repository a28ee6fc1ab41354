/* The commands, each defined in the file of its name. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/options.h"

#define COMMANDS(X) \
    X(list)         \
    X(compile) X(wrap) X(bundle) X(check) X(metrics) X(tune) X(bench) X(profile) X(cache) X(doctor)

#define AS_DECLARATION(name) extern const struct command name##_command;
COMMANDS(AS_DECLARATION)

#endif
