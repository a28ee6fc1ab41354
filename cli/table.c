#include "cli/table.h"

#include "cli/output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BAR_WIDTH = 24
};

json_t *table_bar(double share) {
    char bar[BAR_WIDTH + 1] = "";
    if (share > 0)
        memset(bar, '#', (size_t)ceil(fmin(share, 1) * BAR_WIDTH));
    return json_string(bar);
}

static char *cell_text(const json_t *value, int decimals, const char *if_absent) {
    if (json_is_string(value))
        return printable(json_string_value(value), false);
    if (json_is_integer(value))
        return format_text("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return format_text("%s", json_is_true(value) ? "yes" : "no");
    if (!json_is_real(value))
        return format_text("%s", if_absent);
    double real = json_real_value(value);
    if (decimals >= 0)
        return format_text("%.*f", decimals, real);
    return real == trunc(real) ? format_text("%.1f", real) : format_text("%.*g", -decimals, real);
}

/* A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. */
static void print_csv_cell(const json_t *value) {
    char *text = cell_text(value, -12, "");
    const char *start = text + strspn(text, " ");
    bool is_formula = json_is_string(value) && *start && strchr("=+-@", *start);
    const char *quote = is_formula || strpbrk(text, "\",;") ? "\"" : "";
    printf("%s%s", quote, is_formula ? "'" : "");
    for (const char *next = text; *next; next++)
        printf(*next == '"' ? "%c\"" : "%c", *next);
    fputs(quote, stdout);
    free(text);
}

static void print_csv(const struct column *columns, const json_t *rows) {
    for (const struct column *column = columns; column->key; column++)
        printf("%s%c", column->key, column[1].key ? ',' : '\n');
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (const struct column *column = columns; column->key; column++) {
            print_csv_cell(json_object_get(json_array_get(rows, i), column->key));
            putchar(column[1].key ? ',' : '\n');
        }
    }
}

static int characters_in(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

struct layout {
    int width;
    bool is_text; /* so it is set to the left */
};

static char *aligned_cell(const struct column *column, const json_t *row) {
    if (!row)
        return format_text("%s", column->title);
    return cell_text(json_object_get(row, column->key), column->decimals, "-");
}

/* A NULL row is the headings. */
static void print_aligned_row(const struct column *columns, const struct layout *layouts,
                              const json_t *row) {
    int owed = 0; /* spaces, which are left off at the end of the line */
    for (size_t i = 0; columns[i].key; i++) {
        if (!columns[i].title)
            continue;
        char *text = aligned_cell(&columns[i], row);
        int padding = layouts[i].width - characters_in(text);
        owed += layouts[i].is_text ? 0 : padding;
        if (*text) {
            printf("%*s%s", owed, "", text);
            owed = 0;
        }
        owed += 2 + (layouts[i].is_text ? padding : 0);
        free(text);
    }
    putchar('\n');
}

static struct layout lay_out(const struct column *column, const json_t *rows) {
    struct layout layout = {characters_in(column->title), false};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        char *text = aligned_cell(column, row);
        if (characters_in(text) > layout.width)
            layout.width = characters_in(text);
        layout.is_text |= json_is_string(json_object_get(row, column->key));
        free(text);
    }
    return layout;
}

static void print_aligned(const struct column *columns, const json_t *rows) {
    size_t count = 0;
    while (columns[count].key)
        count++;
    struct layout *layouts = allocate(count, sizeof *layouts);
    for (size_t i = 0; i < count; i++)
        if (columns[i].title)
            layouts[i] = lay_out(&columns[i], rows);
    print_aligned_row(columns, layouts, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_aligned_row(columns, layouts, json_array_get(rows, i));
    free(layouts);
}

void table_print(const struct options *options, const struct column *columns, const json_t *rows) {
    progress_clear();
    if (options->json) {
        for (size_t i = 0; i < json_array_size(rows); i++)
            print_json(json_array_get(rows, i));
    } else if (options->csv) {
        print_csv(columns, rows);
    } else if (json_array_size(rows) > 0) {
        print_aligned(columns, rows);
    }
    fflush(stdout);
}
