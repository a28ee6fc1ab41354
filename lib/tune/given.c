/* Configs as a host gives them: at registration, in a pin, or with a launch. */
#include "lib/tune/tune.h"

#include "base/api.h"
#include "lib/arg.h"

static kiln_status check_given(const kiln_config *given) {
    if (given->value_count && !given->values)
        return api_null_error("a config", "values");
    for (uint32_t i = 0; i < given->value_count; i++) {
        if (!given->values[i].name)
            return error_set(KILN_ERROR_ARGUMENT, "value %u of a config has no name", i);
        TRY(error_within(arg_check(&given->values[i].value), "'%s' in a config",
                         given->values[i].name));
    }
    return KILN_OK;
}

struct draft tune_draft(struct py *py, struct tuning *tuning, const kiln_config *given) {
    const struct config *own = memo_get(&tuning->catalog.index, (uint64_t[]){(uintptr_t)given}, 1);
    if (own)
        return draft_of_config(py, own);
    or_fail(check_given(given));
    return draft_of_host(py, &tuning->catalog.scope, given);
}

struct interning {
    struct tuning *tuning;
    const kiln_config *given;
    uint64_t key[2];
    const struct config *config;
};

static bool has_same_hook(const struct config *a, const struct config *b) {
    return a->source_hook == b->source_hook && a->info.pre_hook == b->info.pre_hook &&
           (!a->info.pre_hook || a->info.user == b->info.user);
}

/* A kernel may be wrong without its hook, so naming a config must not lose it. The draft takes that
 * of the first listed config that it agrees with, or else the one that they all have. */
static void borrow_hook(const struct roster *roster, struct draft *draft) {
    const struct config *lender = roster->configs.items[0];
    for (int i = 0; i < roster->configs.count; i++) {
        const struct config *config = roster->configs.items[i];
        if (config_agrees(config, draft_values(draft))) {
            lender = config;
            break;
        }
        if (lender && !has_same_hook(lender, config))
            lender = NULL;
    }
    if (!lender)
        fail(KILN_ERROR_ARGUMENT, "its configs have different pre_hooks, so one that is not among "
                                  "them needs a pre_hook of its own");
    draft->source_hook = lender->source_hook;
    draft->pre_hook = lender->info.pre_hook;
    draft->user = lender->info.user;
}

static void intern(struct py *py, void *data) {
    struct interning *job = data;
    struct draft draft = tune_draft(py, job->tuning, job->given);
    if (!draft.pre_hook)
        borrow_hook(job->tuning->unpinned, &draft);
    job->config = catalog_add(py, &job->tuning->catalog, &draft);
    memo_put_or_fail(&job->tuning->catalog.index, job->key, 2, (void *)job->config);
}

kiln_status tune_intern(struct tuning *tuning, const kiln_config *given,
                        const struct config **config) {
    *config = memo_get(&tuning->catalog.index, (uint64_t[]){(uintptr_t)given}, 1);
    if (*config)
        return KILN_OK;
    TRY(check_given(given));
    const uint64_t fields[] = {
        given->num_warps, given->num_stages,          given->num_ctas,
        given->maxnreg,   (uintptr_t)given->pre_hook, given->pre_hook ? (uintptr_t)given->user : 0};
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, fields, sizeof fields);
    hasher_add_string(&hasher, given->text);
    known_hash(&hasher, (struct known){given->values, (int)given->value_count});
    struct digest digest = hasher_finish(&hasher);
    struct interning job = {tuning, given, {digest.low, digest.high}, NULL};
    job.config = memo_get(&tuning->catalog.index, job.key, 2);
    kiln_status status = job.config ? KILN_OK : scope_run(&tuning->catalog.scope, intern, &job);
    *config = job.config;
    return error_within(status, "%s", tuning->kernel->info.name);
}
