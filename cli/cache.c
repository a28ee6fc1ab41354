#include "cli/commands.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/table.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum action {
    SHOW,
    VERIFY,
    PRUNE
};

struct inventory {
    json_t *rows;
    size_t count, stale, damaged;
    uint64_t bytes;
};

static void add_entry(void *user, const kiln_cache_entry *entry) {
    struct inventory *inventory = user;
    char last_used[64] = "";
    struct tm time;
    if (gmtime_r(&(time_t){entry->last_used}, &time))
        strftime(last_used, sizeof last_used, "%FT%TZ", &time);
    const char *state = entry->sound ? "sound" : entry->stale ? "stale" : "damaged";
    json_array_append_new(inventory->rows,
                          json_pack("{sososIssssso}", "kernel", json_text(entry->name), "target",
                                    json_text(entry->target), "bytes", (json_int_t)entry->bytes,
                                    "last_used", last_used, "state", state, "path",
                                    json_text(entry->path)));
    inventory->count++;
    inventory->stale += entry->stale != 0;
    inventory->damaged += !entry->sound && !entry->stale;
    inventory->bytes += entry->bytes;
}

static struct inventory take_inventory(kiln_runtime *runtime) {
    struct inventory inventory = {.rows = json_array()};
    if (!succeeded(kiln_cache_visit(runtime, add_entry, &inventory)))
        quit(EXIT_FAILURE, "%s", problem());
    return inventory;
}

static void print_damaged(const struct options *options, const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (strcmp(json_string_value(json_object_get(row, "state")), "damaged") != 0)
            continue;
        if (options->json)
            print_json(row);
        else
            print_line("%s: damaged, or other users can write to it",
                       json_string_value(json_object_get(row, "path")));
    }
}

static void print_totals(const struct options *options, const kiln_runtime_info *info,
                         const struct inventory *inventory, size_t removed) {
    if (options->json) {
        json_t *totals = json_pack(
            "{sosIsIsIsIsIsI}", "folder", json_text(info->cache_folder), "entries",
            (json_int_t)inventory->count, "stale", (json_int_t)inventory->stale, "damaged",
            (json_int_t)inventory->damaged, "removed", (json_int_t)removed, "bytes",
            (json_int_t)inventory->bytes, "limit", (json_int_t)info->cache_limit);
        print_json(totals);
        json_decref(totals);
        return;
    }
    if (removed)
        print_line("%zu removed", removed);
    print_line("%s: %zu binaries, %zu stale, %zu damaged, %.1f of %.0f MiB", info->cache_folder,
               inventory->count, inventory->stale, inventory->damaged,
               (double)inventory->bytes / 0x1p20, (double)info->cache_limit / 0x1p20);
}

static size_t prune(const struct options *options, kiln_runtime *runtime,
                    struct inventory *inventory) {
    size_t before = inventory->count;
    uint64_t limit = kiln_runtime_describe(runtime)->cache_limit;
    if (!succeeded(
            kiln_cache_prune(runtime, options->max_size < 0 ? limit : (uint64_t)options->max_size)))
        quit(EXIT_FAILURE, "%s", problem());
    json_decref(inventory->rows);
    *inventory = take_inventory(runtime);
    return before > inventory->count ? before - inventory->count : 0;
}

static int run(const struct options *options) {
    static const struct column columns[] = {{"kernel", "kernel", 0}, {"target", "target", 0},
                                            {"bytes", "bytes", 0},   {"last_used", "last used", 0},
                                            {"state", "state", 0},   {0}};
    if (options->operands.count > 1)
        quit(EXIT_USAGE, "cache takes one action; KILN_CACHE_DIR names the folder");
    enum action action =
        choose("the action", options->operands.count ? options->operands.items[0] : "show",
               (const char *[]){"show", "verify", "prune", NULL});
    if (options->max_size >= 0 && action != PRUNE)
        quit(EXIT_USAGE, "--max-size is for prune");
    kiln_runtime *runtime;
    if (!session_open(options, false, &runtime))
        quit(EXIT_FAILURE, "%s", problem());
    const kiln_runtime_info *info = kiln_runtime_describe(runtime);
    if (!info->cache_folder)
        quit(EXIT_FAILURE, "no disk cache is in use: %s",
             info->cache_problem ? info->cache_problem : "it is off");

    struct inventory inventory = take_inventory(runtime);
    size_t removed = action == PRUNE ? prune(options, runtime, &inventory) : 0;
    if (action == SHOW)
        table_print(options, columns, inventory.rows);
    if (action == VERIFY)
        print_damaged(options, inventory.rows);
    print_totals(options, info, &inventory, removed);
    json_decref(inventory.rows);
    kiln_runtime_destroy(runtime);
    return action == VERIFY && inventory.damaged ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command cache_command = {
    .name = "cache",
    .operands = "[show|verify|prune]",
    .summary = "Show, verify or prune the disk cache",
    .flags = "max-size json",
    .examples = "  kiln cache\n"
                "  kiln cache verify\n"
                "  kiln cache prune --max-size 200M\n",
    .run = run,
};
