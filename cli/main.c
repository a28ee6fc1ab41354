/* The kiln command: a client of kiln.h, and of nothing else in the project. */
#include "cli/commands.h"
#include "cli/output.h"

#include <kiln.h>

#include <stdlib.h>
#include <string.h>

#define AS_ADDRESS(name) &name##_command,
static const struct command *const commands[] = {COMMANDS(AS_ADDRESS)};

static void print_help(FILE *stream) {
    fputs("usage: kiln COMMAND [OPTION...] [OPERAND...]\n\n"
          "Compiles, checks, tunes and profiles Triton kernels, with no Python.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'kiln COMMAND --help' has options and examples. 'kiln --version' names the release.\n",
          stream);
}

static const struct command *find_command(const char *name) {
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    quit(EXIT_USAGE, "there is no command '%s'; see 'kiln --help'", name);
}

static int run(const char *name, char **arguments) {
    if (strcmp(name, "--version") == 0) {
        print_line("kiln %s", kiln_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        if (*arguments)
            print_command_help(find_command(*arguments));
        else
            print_help(stdout);
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(name);
    struct options options;
    options_parse(&options, command, arguments);
    int status = command->run(&options);
    options_free(&options);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    int status = run(argv[1], argv + 2);
    if (fflush(stdout) != 0 || ferror(stdout))
        quit(EXIT_FAILURE, "cannot write the output");
    return status;
}
