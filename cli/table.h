/* Rows of JSON objects, printed as --json and --csv ask, or else aligned for a person. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "cli/options.h"

#include <jansson.h>

/* A list of columns ends with a zeroed one. */
struct column {
    const char *key;   /* in each row, and the heading in CSV */
    const char *title; /* for a person; NULL hides the column from one */
    int decimals;      /* for a person; a negative number drops trailing zeros */
};

void table_print(const struct options *options, const struct column *columns, const json_t *rows);

/* A bar for a share from 0 to 1. */
json_t *table_bar(double share);

#endif
