#include "cli/options.h"

#include "cli/output.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum flag_kind {
    SWITCH,
    TEXT,
    TEXTS, /* it may be repeated */
    LIST,  /* so may this, and ';' also separates its values */
    POSITIVE,
    SMALL, /* positive, and of 16 bits as in a kiln_config */
    SIZE
};

#define FIELD(name) offsetof(struct options, name)

static const struct flag {
    const char *name, *value;
    enum flag_kind kind;
    size_t field;
    const char *help;
} flags[] = {
    {"device", "cpu|cuda[:N]", TEXT, FIELD(device), "by default, the GPU if there is one"},
    {"target", "sm_NN|cpu", TEXT, FIELD(target), "what to compile for"},
    {"tune", NULL, SWITCH, FIELD(tune), "let the tuner choose the config and the grid"},
    {"pinned", NULL, SWITCH, FIELD(pinned), "use the case's own config and grid"},
    {"exhaustive", NULL, SWITCH, FIELD(exhaustive), "time every config at length"},
    {"warps", "N", SMALL, FIELD(warps), "override num_warps"},
    {"stages", "N", SMALL, FIELD(stages), "override num_stages"},
    {"emit", "ir|llvm|ptx|cubin", TEXT, FIELD(emit), "print that stage of one kernel"},
    {"assemble", NULL, SWITCH, FIELD(assemble), "fail if no assembler is installed"},
    {"output", "FILE", TEXT, FIELD(output), "write to a file"},
    {"kernel", "NAME", TEXT, FIELD(kernel), "only this kernel"},
    {"signature", "TYPES", TEXT, FIELD(signature), "the arguments, as in '*fp32, i32:16, 64'"},
    {"config", "VALUES", LIST, FIELD(config),
     "as in 'BLOCK=128, num_warps=8'; ';' separates several"},
    {"grid", "AXES", TEXT, FIELD(grid), "as in 'cdiv(n, BLOCK)'"},
    {"block", "AXES", TEXT, FIELD(block), "threads, for CUDA C++ and PTX: 'TILE, 8'"},
    {"shared", "BYTES", TEXT, FIELD(shared), "and their dynamic shared memory: '4 * n'"},
    {"key", "NAMES", TEXT, FIELD(key), "the parameters whose values call for tuning again"},
    {"name", "NAME", TEXT, FIELD(name), "what to call the generated function"},
    {"weights", "FILE", TEXT, FIELD(weights), "a safetensors file that holds some of the inputs"},
    {"path", "DIR:DIR", TEXT, FIELD(path), "more folders to search for imports"},
    {"define", "NAME=VALUE", TEXTS, FIELD(define), "supply a value that only Python could know"},
    {"exclude", "PATTERN", TEXTS, FIELD(exclude), "leave out files whose names match"},
    {"jobs", "N", POSITIVE, FIELD(jobs), "worker processes; by default, one a processor"},
    {"timeout", "SECONDS", POSITIVE, FIELD(timeout), "for each case; by default, 300"},
    {"no-cache", NULL, SWITCH, FIELD(no_cache), "neither read nor write the disk cache"},
    {"all-blas", NULL, SWITCH, FIELD(all_blas), "give cuBLAS even a graph's small products"},
    {"no-branches", NULL, SWITCH, FIELD(no_branches), "run no two steps of a graph at once"},
    {"max-size", "SIZE", SIZE, FIELD(max_size), "what prune may leave, such as 200M"},
    {"trace", "FILE", TEXT, FIELD(trace), "also write a trace for Perfetto"},
    {"save", "DIR", TEXT, FIELD(save), "save each kernel's first launch as a case"},
    {"verbose", NULL, SWITCH, FIELD(verbose), "report every case, with whole messages"},
    {"csv", NULL, SWITCH, FIELD(csv), "print CSV"},
    {"json", NULL, SWITCH, FIELD(json), "print JSON, one object a line"},
};

/* Where a flag means something else to one command. */
static const struct {
    const char *command, *flag, *value, *help;
} special_help[] = {
    {"list", "verbose", NULL, "show every config"},
    {"compile", "config", "VALUES", "as in 'BLOCK=128, num_warps=8'"},
    {"wrap", "output", "NAME", "write NAME.h and NAME.c"},
    {"bundle", "verbose", NULL, "show every binary"},
    {"profile", "output", "FILE", "write the summary there, apart from the program's output"},
    {"profile", "kernel", "NAME[@N]", "save only this kernel, or its Nth launch"},
};

void words_add(struct words *words, const char *word) {
    words->items = reallocate(words->items, words->count + 2, sizeof *words->items);
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

int choose(const char *what, const char *word, const char *const *choices) {
    failure("%s", "");
    for (int i = 0; choices[i]; i++) {
        if (strcmp(word, choices[i]) == 0)
            return i;
        failure("%s%s%s", problem(), i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    quit(EXIT_USAGE, "%s must be %s, not '%s'", what, problem(), word);
}

static bool takes_flag(const struct command *command, const struct flag *flag) {
    char *list = format_text(" %s ", command->flags), *name = format_text(" %s ", flag->name);
    bool found = strstr(list, name);
    free(list);
    free(name);
    return found;
}

static void print_flag_help(const struct command *command, struct flag flag) {
    for (size_t i = 0; i < COUNT_OF(special_help); i++) {
        if (strcmp(special_help[i].command, command->name) == 0 &&
            strcmp(special_help[i].flag, flag.name) == 0) {
            flag.value = special_help[i].value;
            flag.help = special_help[i].help;
        }
    }
    int width = printf("  --%s %s", flag.name, flag.value ? flag.value : "");
    printf("%*s%s\n", 28 - width, "", flag.help);
}

void print_command_help(const struct command *command) {
    printf("usage: kiln %s [OPTION...]%s%s\n\n%s.\n\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (takes_flag(command, flag))
            print_flag_help(command, *flag);
    printf("\nexamples:\n%s", command->examples);
}

static int parse_positive(const struct flag *flag, const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > INT_MAX)
        quit(EXIT_USAGE, "--%s takes a whole number above 0, not '%s'", flag->name, text);
    if (flag->kind == SMALL && number > UINT16_MAX)
        quit(EXIT_USAGE, "--%s %s is more than any kernel can have", flag->name, text);
    return (int)number;
}

static double parse_size(const struct flag *flag, const char *text) {
    static const char *const units[][3] = {{"", "B", "B"},
                                           {"K", "KB", "KiB"},
                                           {"M", "MB", "MiB"},
                                           {"G", "GB", "GiB"},
                                           {"T", "TB", "TiB"}};
    char *end;
    double number = strtod(text, &end);
    for (size_t power = 0; power < COUNT_OF(units) && end != text && number >= 0; power++)
        for (size_t i = 0; i < COUNT_OF(units[0]); i++)
            if (strcasecmp(end, units[power][i]) == 0)
                return fmin(ldexp(number, 10 * (int)power), 0x1p62);
    quit(EXIT_USAGE, "--%s takes a size such as 0, 500K, 200M or 2G, not '%s'", flag->name, text);
}

static void set_flag(struct options *options, const struct flag *flag, char *value) {
    void *field = (char *)options + flag->field;
    switch (flag->kind) {
    case SWITCH:
        *(bool *)field = true;
        break;
    case TEXT:
        if (*(const char **)field)
            quit(EXIT_USAGE, "--%s is given twice", flag->name);
        *(const char **)field = value;
        break;
    case TEXTS:
        words_add(field, value);
        break;
    case LIST:
        for (const char *item; (item = strsep(&value, ";"));)
            if (*(item += strspn(item, " ")))
                words_add(field, item);
        break;
    case POSITIVE:
    case SMALL:
        *(int *)field = parse_positive(flag, value);
        break;
    case SIZE:
        *(double *)field = parse_size(flag, value);
        break;
    }
}

static const struct flag *find_flag(const struct command *command, const char *argument) {
    size_t length = strcspn(argument, "=");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (argument[1] == '-' && length == strlen(flag->name) + 2 &&
            strncmp(argument + 2, flag->name, length - 2) == 0 && takes_flag(command, flag))
            return flag;
    quit(EXIT_USAGE, "%s has no option %s; see 'kiln %s --help'", command->name, argument,
         command->name);
}

/* Returns the last argument that the flag uses. */
static char **parse_flag(struct options *options, const struct command *command, char **argument) {
    const struct flag *flag = find_flag(command, *argument);
    char *value = strchr(*argument, '=');
    if (flag->kind == SWITCH && value)
        quit(EXIT_USAGE, "--%s takes no value", flag->name);
    if (flag->kind != SWITCH)
        value = value ? value + 1 : *++argument;
    if (flag->kind != SWITCH && !value)
        quit(EXIT_USAGE, "--%s needs a value: %s", flag->name, flag->value);
    set_flag(options, flag, value);
    return argument;
}

void options_parse(struct options *options, const struct command *command, char **arguments) {
    *options = (struct options){.timeout = 300, .max_size = -1};
    bool flags_ended = false;
    for (char **argument = arguments; *argument; argument++) {
        if (flags_ended || **argument != '-') {
            words_add(&options->operands, *argument);
            flags_ended |= command->operands_are_a_command;
        } else if (strcmp(*argument, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(*argument, "--help") == 0 || strcmp(*argument, "-h") == 0) {
            print_command_help(command);
            exit(EXIT_SUCCESS);
        } else {
            argument = parse_flag(options, command, argument);
        }
    }
    bool needs_operand = command->operands[0] && command->operands[0] != '[';
    if (needs_operand && options->operands.count == 0)
        quit(EXIT_USAGE, "%s needs %s; see 'kiln %s --help'", command->name, command->operands,
             command->name);
    if (!command->operands[0] && options->operands.count > 0)
        quit(EXIT_USAGE, "%s takes no '%s'", command->name, options->operands.items[0]);
}

void options_free(struct options *options) {
    free(options->exclude.items);
    free(options->define.items);
    free(options->config.items);
    free(options->operands.items);
}
