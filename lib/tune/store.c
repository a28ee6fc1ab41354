/* A kernel's results: those in memory, those in the caches, and those that a host exports and
 * imports.
 *
 *     CACHE/tuning/NAME-IDENTITY/KEY.json
 *
 * The identity covers the kernel, its configs, the compiler and the device. Each key has a file of
 * its own that is published by rename, so writers in different processes lose nothing of one
 * another's. Any failure to read is a miss, and any failure to write is ignored. */
#include "lib/tune/tune.h"

#include "base/api.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/map.h"
#include "base/thread.h"
#include "lib/cache/disk.h"

#include <string.h>

enum {
    LONGEST_NAME = 80
};

struct record {
    const struct result *result;
    bool is_imported; /* so it holds under any pin */
    struct digest identity;
    struct record *next; /* an older one */
};

static bool applies(const struct record *record, const struct roster *roster) {
    return record->is_imported || digest_equal(record->identity, roster->identity);
}

/* ---- In memory ---- */

struct errand {
    struct tuning *tuning;
    const struct roster *roster; /* NULL for an import */
    const struct result *result;
    bool yields; /* to any that is already there */
};

static const struct result *recall(const struct tuning *tuning, const struct roster *roster,
                                   const char *key) {
    for (const struct record *record = tuning->records; record; record = record->next) {
        if (applies(record, roster) && !strcmp(record->result->key.text, key))
            return record->result;
    }
    return NULL;
}

static void add_record(void *data) {
    struct errand *errand = data;
    struct tuning *tuning = errand->tuning;
    const struct result *known =
        errand->yields ? recall(tuning, errand->roster, errand->result->key.text) : NULL;
    errand->result = known ? known : result_copy(&tuning->arena, errand->result);
    if (known)
        return;
    struct record record = {errand->result, !errand->roster,
                            errand->roster ? errand->roster->identity : (struct digest){0},
                            tuning->records};
    tuning->records = arena_copy(&tuning->arena, &record, 1, sizeof record);
}

static const struct result *keep(struct errand errand) {
    tune_locked(errand.tuning, add_record, &errand);
    return errand.result;
}

/* ---- On disk ---- */

static const struct disk *disk_of(const struct tuning *tuning) {
    return tuning->kernel->runtime->disk;
}

static const char *folder_of(struct arena *arena, const struct tuning *tuning,
                             const struct roster *roster) {
    const char *cache = tuning->kernel->runtime->info.cache_folder;
    const char *name = tuning->kernel->info.name;
    size_t length = strspn(name, NAME_CHARACTERS);
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(roster->identity, hex);
    return cache ? arena_format(arena, "%s/" DISK_RESULTS "/%.*s-%s", cache,
                                length < LONGEST_NAME ? (int)length : LONGEST_NAME, name, hex)
                 : NULL;
}

static const char *path_of(struct arena *arena, const char *folder, const struct key *key) {
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(digest_of(key->text, strlen(key->text)), hex);
    return arena_format(arena, "%s/%s" DISK_RESULT_SUFFIX, folder, hex);
}

static kiln_status write_document(const struct tuning *tuning, const struct result *const *results,
                                  int count, struct text *out) {
    const kiln_runtime *runtime = tuning->kernel->runtime;
    char compiler[DIGEST_HEX_SIZE];
    digest_to_hex(runtime->toolchain.identity, compiler);
    struct result_heading heading = {tuning->kernel->info.name, runtime->device->name, compiler};
    return results_write(&heading, results, count, out);
}

/* One visit to the disk. It needs a large stack, since the parser of JSON recurses. */
struct visit {
    struct tuning *tuning;
    const struct roster *roster;
    const struct key *key;
    const struct result *result;
    const char *path;
    struct arena arena;
    struct text bytes;
};

static void run_visit(void (*body)(void *data), struct visit visit) {
    protect_on_large_stack(body, &visit);
    text_free(&visit.bytes);
    arena_release(&visit.arena);
}

static bool keep_document(struct visit *visit) {
    struct results results =
        results_read(&visit->arena, text_string(&visit->bytes), visit->bytes.length);
    if (results.count == 1)
        keep((struct errand){visit->tuning, visit->roster, &results.items[0], true});
    return results.count == 1;
}

static void read_file(void *data) {
    struct visit *visit = data;
    if (disk_peek(disk_of(visit->tuning), visit->path, &visit->bytes))
        keep_document(visit);
}

static void read_key(void *data) {
    struct visit *visit = data;
    const char *folder = folder_of(&visit->arena, visit->tuning, visit->roster);
    if (folder && disk_read(disk_of(visit->tuning), path_of(&visit->arena, folder, visit->key),
                            &visit->bytes))
        keep_document(visit);
}

static void read_all(void *data) {
    struct visit *visit = data;
    const char *path = folder_of(&visit->arena, visit->tuning, visit->roster);
    struct file_names names = path ? file_list(&visit->arena, path) : (struct file_names){0};
    for (int i = 0; i < names.count; i++) {
        if (ends_with(names.items[i], DISK_RESULT_SUFFIX))
            run_visit(read_file, (struct visit){visit->tuning, visit->roster,
                                                .path = arena_format(&visit->arena, "%s/%s", path,
                                                                     names.items[i])});
    }
}

static void write_file(struct visit *visit, const struct key *key) {
    const char *folder = folder_of(&visit->arena, visit->tuning, visit->roster);
    if (folder)
        disk_write(disk_of(visit->tuning), folder, path_of(&visit->arena, folder, key),
                   &visit->bytes);
}

/* ---- In the remote cache ---- */

static struct remote *remote_of(const struct tuning *tuning) {
    return tuning->kernel->runtime->remote;
}

static struct digest remote_key(const struct roster *roster, const struct key *key) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, &roster->identity, sizeof roster->identity);
    hasher_add_string(&hasher, key->text);
    return hasher_finish(&hasher);
}

static void read_remote(void *data) {
    struct visit *visit = data;
    if (remote_read(remote_of(visit->tuning), REMOTE_TUNING, remote_key(visit->roster, visit->key),
                    &visit->bytes) &&
        keep_document(visit))
        write_file(visit, visit->key);
}

/* ---- All of them ---- */

static void write_out(void *data) {
    struct visit *visit = data;
    const struct key *key = &visit->result->key;
    or_fail(write_document(visit->tuning, &visit->result, 1, &visit->bytes));
    remote_write(remote_of(visit->tuning), REMOTE_TUNING, remote_key(visit->roster, key),
                 &visit->bytes);
    write_file(visit, key);
}

static bool reads_disk(const struct tuning *tuning) {
    return !(tuning->options.flags & KILN_TUNE_AFRESH);
}

const struct result *store_find(struct tuning *tuning, const struct roster *roster,
                                const struct key *key) {
    if (!recall(tuning, roster, key->text) && reads_disk(tuning))
        run_visit(read_key, (struct visit){tuning, roster, .key = key});
    if (!recall(tuning, roster, key->text) && reads_disk(tuning) && remote_of(tuning))
        run_visit(read_remote, (struct visit){tuning, roster, .key = key});
    return recall(tuning, roster, key->text);
}

static void release_lease(void *lease) {
    remote_release(lease);
}

bool store_lease(struct arena *arena, struct tuning *tuning, const struct roster *roster,
                 const struct key *key) {
    if (!remote_of(tuning) || !reads_disk(tuning))
        return false;
    struct lease *lease = NEW(arena, struct lease);
    arena_defer(arena, release_lease, lease);
    return remote_lease(remote_of(tuning), REMOTE_TUNING, remote_key(roster, key), lease);
}

const struct result *store_add(struct tuning *tuning, const struct roster *roster,
                               const struct result *result) {
    const struct result *kept = keep((struct errand){tuning, roster, result, false});
    run_visit(write_out, (struct visit){tuning, roster, .result = kept});
    return kept;
}

struct result_list store_list(struct arena *arena, struct tuning *tuning,
                              const struct roster *roster) {
    if (tuning->listed_for != roster && reads_disk(tuning)) {
        run_visit(read_all, (struct visit){.tuning = tuning, .roster = roster});
        tuning->listed_for = roster;
    }
    struct result_list list = {0};
    struct map seen = {0};
    for (const struct record *record = tuning->records; record; record = record->next) {
        if (applies(record, roster) && !map_get_string(&seen, record->result->key.text)) {
            map_put_string(arena, &seen, record->result->key.text, &seen);
            PUSH(arena, list.results, record->result);
        }
    }
    return list;
}

/* ---- Export and import ---- */

struct transfer {
    struct tuning *tuning;
    const char *json;
    struct arena arena;
    struct text text;
};

static void export_all(void *data) {
    struct transfer *transfer = data;
    struct result_list list =
        store_list(&transfer->arena, transfer->tuning, transfer->tuning->roster);
    or_fail(
        write_document(transfer->tuning, list.results.items, list.results.count, &transfer->text));
}

kiln_status kiln_kernel_export_winners(kiln_kernel *kernel, kiln_writer write, void *user) {
    REQUIRE(kernel);
    REQUIRE(write);
    struct transfer transfer = {.tuning = kernel->tuning};
    kiln_status status = protect(export_all, &transfer);
    if (status == KILN_OK)
        write(user, transfer.text.bytes, transfer.text.length);
    text_free(&transfer.text);
    arena_release(&transfer.arena);
    return status;
}

static void import_all(void *data) {
    struct transfer *transfer = data;
    const char *name = transfer->tuning->kernel->info.name;
    struct results results = results_read(&transfer->arena, transfer->json, strlen(transfer->json));
    if (strcmp(results.kernel, name) != 0)
        fail(KILN_ERROR_ARGUMENT, "these are the winners of %s, not of %s", results.kernel, name);
    for (int i = 0; i < results.count; i++)
        keep((struct errand){transfer->tuning, NULL, &results.items[i], false});
}

kiln_status kiln_kernel_import_winners(kiln_kernel *kernel, const char *json) {
    REQUIRE(kernel);
    REQUIRE(json);
    struct transfer transfer = {.tuning = kernel->tuning, .json = json};

    kiln_status status = protect_on_large_stack(import_all, &transfer);
    arena_release(&transfer.arena);
    brief_lock(&kernel->tuning->lock);
    tune_forget(kernel->tuning);
    brief_unlock(&kernel->tuning->lock);
    return status;
}
