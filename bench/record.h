/* A benchmark's figures, for bench/report.py: JSON lines, appended to the file that BENCH_RESULTS
 * names. A list of three is a figure's quartiles. */
#ifndef BENCH_RECORD_H
#define BENCH_RECORD_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `format` gives the object's other members, with ' in place of each double quote. */
__attribute__((format(printf, 3, 4))) static inline void record(const char *row, const char *name,
                                                                const char *format, ...) {
    const char *path = getenv("BENCH_RESULTS");
    if (!path)
        return;
    char members[512];
    va_list values;
    va_start(values, format);
    vsnprintf(members, sizeof members, format, values);
    va_end(values);
    for (char *quote = members; (quote = strchr(quote, '\''));)
        *quote = '"';
    FILE *file = fopen(path, "a");
    if (!file ||
        fprintf(file, "{\"row\": \"%s\", \"case\": \"%s\", %s}\n", row, name, members) < 0 ||
        fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

#endif
