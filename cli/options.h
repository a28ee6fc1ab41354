/* The command line. One table holds every flag, and each command names those that it takes. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct words {
    const char **items; /* NULL-terminated */
    size_t count;
};

struct options {
    const char *device, *target, *path, *emit, *output, *kernel, *signature, *trace, *save;
    const char *grid, *key, *block, *shared, *name, *weights;
    bool tune, assemble, pinned, exhaustive, json, csv, verbose, no_cache, all_blas, no_branches;
    int jobs, timeout, warps, stages;
    double max_size; /* in bytes; negative if not given */
    struct words exclude, define, config;
    struct words operands;
};

struct command {
    const char *name, *operands, *summary;
    const char *flags; /* separated by spaces */
    const char *examples;
    int (*run)(const struct options *options);
    bool operands_are_a_command; /* flags then end at the first operand */
};

/* Exits after --help, or if the arguments are wrong. */
void options_parse(struct options *options, const struct command *command, char **arguments);
void options_free(struct options *options);
void print_command_help(const struct command *command);

void words_add(struct words *words, const char *word);
/* The place of `word` among the NULL-terminated `choices`. Exits if it is none of them. */
int choose(const char *what, const char *word, const char *const *choices);

#endif
