/* Every number in the format is an integer, so no locale can change it. */
#include "autotune/result.h"

#include "base/json.h"
#include "base/utf8.h"

#include <math.h>
#include <string.h>

static const char format_name[] = "kiln tuning results";

double key_distance(const struct key *a, const struct key *b) {
    if (a->count != b->count || strcmp(a->family, b->family) != 0)
        return -1;
    double distance = 0;
    for (int i = 0; i < a->count; i++)
        distance +=
            fabs(log2(fabs((double)a->integers[i]) + 1) - log2(fabs((double)b->integers[i]) + 1));
    return distance;
}

struct result *result_copy(struct arena *arena, const struct result *result) {
    const kiln_trial **trials = NEW_ARRAY(arena, const kiln_trial *, result->trial_count);
    for (int i = 0; i < result->trial_count; i++) {
        kiln_trial *trial = arena_copy(arena, result->trials[i], 1, sizeof *trial);
        trial->config = arena_string(arena, trial->config);
        trial->reason = arena_string(arena, trial->reason);
        trials[i] = trial;
    }
    const struct key *key = &result->key;
    struct result *copy = NEW(arena, struct result);
    *copy = (struct result){
        {arena_string(arena, key->text), arena_string(arena, key->family),
         arena_copy(arena, key->integers, (size_t)key->count, sizeof *key->integers), key->count},
        arena_string(arena, result->winner),
        trials,
        result->trial_count};
    return copy;
}

/* ---- Writing ----
 *
 * Jansson's builders take over their arguments, and pass a failure on as NULL. */

/* A reason that was cut short may end inside a character. */
static json_t *write_reason(const char *reason) {
    json_t *string = NULL;
    for (size_t cut = 0, length = strlen(reason); !string && cut < 4 && cut <= length; cut++)
        string = json_stringn(reason, length - cut);
    return string ? string : json_string("");
}

static json_t *write_trial(const kiln_trial *trial) {
    if (trial->status != KILN_OK)
        return json_pack("{s:s, s:i, s:o}", "config", trial->config, "status", (int)trial->status,
                         "reason", write_reason(trial->reason));
    return json_pack("{s:s, s:I, s:i}", "config", trial->config, "nanoseconds",
                     (json_int_t)trial->nanoseconds, "runs", (int)trial->runs);
}

static json_t *appended(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *write_result(const struct result *result) {
    json_t *integers = json_array();
    json_t *trials = json_array();
    for (int i = 0; i < result->key.count; i++)
        integers = appended(integers, json_integer(result->key.integers[i]));
    for (int i = 0; i < result->trial_count; i++)
        trials = appended(trials, write_trial(result->trials[i]));
    return json_pack("{s:s, s:s, s:s, s:o, s:o}", "key", result->key.text, "winner", result->winner,
                     "family", result->key.family, "integers", integers, "trials", trials);
}

static int add_to_text(const char *bytes, size_t size, void *text) {
    text_append(text, bytes, size);
    return 0;
}

kiln_status results_write(const struct result_heading *heading, const struct result *const *results,
                          int count, struct text *out) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        list = appended(list, write_result(results[i]));
    json_t *document = json_pack("{s:s, s:i, s:s, s:s, s:s, s:o}", "format", format_name, "version",
                                 RESULT_FORMAT_VERSION, "kernel", heading->kernel, "device",
                                 heading->device, "compiler", heading->compiler, "results", list);
    bool is_written =
        document && json_dump_callback(document, add_to_text, out, JSON_INDENT(2)) == 0;
    json_decref(document);
    text_add(out, "\n");
    if (!is_written || out->failed)
        return error_set(KILN_ERROR_MEMORY,
                         "cannot write tuning results: memory ran out, or a string is not UTF-8");
    return KILN_OK;
}

/* ---- Reading ---- */

static _Noreturn void malformed(const char *why) {
    fail(KILN_ERROR_ARGUMENT, "these are not tuning results: %s", why);
}

static const kiln_trial *read_trial(struct arena *arena, json_t *object, const char *winner) {
    const char *config;
    const char *reason = "";
    json_int_t time = 0;
    int status = KILN_OK;
    int runs = 0;
    json_error_t error;
    if (json_unpack_ex(object, &error, 0, "{s:s, s?i, s?s, s?I, s?i}", "config", &config, "status",
                       &status, "reason", &reason, "nanoseconds", &time, "runs", &runs) != 0)
        malformed(error.text);
    kiln_trial trial = {sizeof trial,   (uint32_t)status,       config, reason, (uint64_t)time,
                        (uint32_t)runs, !strcmp(config, winner)};
    return arena_copy(arena, &trial, 1, sizeof trial);
}

static struct result read_result(struct arena *arena, json_t *object) {
    struct result result = {0};
    json_t *integers;
    json_t *trials = NULL;
    json_error_t error;
    if (json_unpack_ex(object, &error, 0, "{s:s, s:s, s:s, s:o, s?o}", "key", &result.key.text,
                       "winner", &result.winner, "family", &result.key.family, "integers",
                       &integers, "trials", &trials) != 0)
        malformed(error.text);
    result.key.count = (int)json_array_size(integers);
    int64_t *values = NEW_ARRAY(arena, int64_t, result.key.count);
    for (int i = 0; i < result.key.count; i++)
        values[i] = json_integer_value(json_array_get(integers, (size_t)i));
    result.key.integers = values;
    result.trial_count = (int)json_array_size(trials);
    const kiln_trial **list = NEW_ARRAY(arena, const kiln_trial *, result.trial_count);
    for (int i = 0; i < result.trial_count; i++)
        list[i] = read_trial(arena, json_array_get(trials, (size_t)i), result.winner);
    result.trials = list;
    return result;
}

struct results results_read(struct arena *arena, const char *json, size_t size) {
    if (size > RESULT_MAX_BYTES)
        fail(KILN_ERROR_LIMIT, "tuning results are larger than RESULT_MAX_BYTES (%d)",
             RESULT_MAX_BYTES);
    json_error_t error;
    size_t mark = utf8_mark_length(json, size);
    json_t *document = json_loadb(json + mark, size - mark, 0, &error);
    if (!document)
        malformed(
            arena_format(arena, "at line %d, column %d: %s", error.line, error.column, error.text));
    json_keep(arena, document);

    struct results results = {0};
    const char *format;
    int version;
    json_t *list;
    if (json_unpack_ex(document, &error, 0, "{s:s, s:i}", "format", &format, "version", &version) !=
        0)
        malformed(error.text);
    if (strcmp(format, format_name) != 0)
        malformed("the format has another name");
    if (version < 1 || version > RESULT_FORMAT_VERSION)
        fail(KILN_ERROR_UNSUPPORTED,
             "the tuning results have version %d, and this release reads up to %d", version,
             RESULT_FORMAT_VERSION);
    if (json_unpack_ex(document, &error, 0, "{s:s, s:o}", "kernel", &results.kernel, "results",
                       &list) != 0)
        malformed(error.text);
    if (!json_is_array(list))
        malformed("'results' is not a list");
    results.count = (int)json_array_size(list);
    results.items = NEW_ARRAY(arena, struct result, results.count);
    for (int i = 0; i < results.count; i++)
        results.items[i] = read_result(arena, json_array_get(list, (size_t)i));
    return results;
}
