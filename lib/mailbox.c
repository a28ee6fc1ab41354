#include "lib/mailbox.h"
#include "base/fork.h"

static uint32_t site_count(const struct variant *variant) {
    return variant->program->binary.facts.site_count;
}

void mailbox_add_sites(struct variant *variant) {
    if (!site_count(variant))
        return;
    kiln_runtime *runtime = variant->kernel->runtime;
    brief_lock(&runtime->lock);
    variant->first_site = runtime->site_count + 1;
    runtime->site_count += site_count(variant);
    variant->next_with_sites = runtime->variants_with_sites;
    runtime->variants_with_sites = variant;
    brief_unlock(&runtime->lock);
}

void mailbox_remove_sites(struct variant *variant) {
    if (!site_count(variant))
        return;
    kiln_runtime *runtime = variant->kernel->runtime;
    brief_lock(&runtime->lock);
    struct variant **link = &runtime->variants_with_sites;
    while (*link != variant)
        link = &(*link)->next_with_sites;
    *link = variant->next_with_sites;
    brief_unlock(&runtime->lock);
}

static kiln_status describe(const kiln_runtime *runtime, struct assert_mailbox word) {
    const struct variant *variant = runtime->variants_with_sites;
    while (variant && word.site - variant->first_site >= site_count(variant))
        variant = variant->next_with_sites;
    if (!variant)
        return error_set(KILN_ERROR_ASSERT, "a device_assert failed in a kernel since destroyed");

    const kiln_kernel *kernel = variant->kernel;
    struct binary_site site = variant->program->binary.sites[word.site - variant->first_site];
    const char *path = kernel->info.path;
    int line = (int)kernel->info.line;
    kernel->module->language->locate(kernel, site.place, &path, &line);
    return error_set(
        KILN_ERROR_ASSERT, "%s:%d: device_assert failed in program (%u, %u, %u) of %s: %s", path,
        line, word.program[0], word.program[1], word.program[2], kernel->info.name, site.message);
}

kiln_status mailbox_report(kiln_runtime *runtime) {
    struct assert_mailbox *mailbox = runtime->device->mailbox;
    /* Of several threads that find it, one reports it. */
    struct assert_mailbox word = {.site = __atomic_exchange_n(&mailbox->site, 0, __ATOMIC_ACQUIRE)};
    if (!word.site)
        return KILN_OK;
    for (int axis = 0; axis < 3; axis++)
        word.program[axis] = __atomic_load_n(&mailbox->program[axis], __ATOMIC_RELAXED);
    brief_lock(&runtime->lock);
    kiln_status status = describe(runtime, word);
    brief_unlock(&runtime->lock);
    return status;
}
