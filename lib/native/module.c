/* A module of CUDA C++ or PTX: reading its file, and giving each kernel its slots. */
#include "lib/native/native.h"

#include "autotune/config.h"
#include "base/api.h"
#include "base/bits.h"
#include "base/heap.h"
#include "base/utf8.h"
#include "codegen/nvrtc/lexer.h"

#include <string.h>

/* ---- Modules ---- */

struct loading {
    kiln_module *module;
    const kiln_module_options *options;
    struct native_source *source;
};

/* With these, NVRTC would read files that the cache key knows nothing of. */
static void check_option(const char *option) {
    static const char *const prefixes[] = {"I",   "include",    "pre-include",
                                           "pch", "create-pch", "use-pch"};
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(option + strspn(option, "-"), prefixes[i]))
            fail(KILN_ERROR_ARGUMENT, "'%s' cannot be a compiler option: use `search_path`",
                 option);
}

static void read_options(const struct loading *l, struct hasher *hasher) {
    struct arena *arena = &l->module->arena;
    const char *list = l->options->compiler_options;
    for (const char *option; (option = next_word(arena, &list, " \t\n"));) {
        check_option(option);
        PUSH(arena, l->source->options, option);
        hasher_add_string(hasher, option);
    }
}

/* Gives all that the host has said which might name a header. */
static const char *read_macros(const struct loading *l, struct hasher *hasher) {
    struct arena *arena = &l->module->arena;
    struct text said = {.arena = arena};
    text_add(&said, l->options->compiler_options ? l->options->compiler_options : "");
    for (uint32_t i = 0; i < l->options->value_count; i++) {
        const kiln_named *named = &l->options->values[i];
        struct cu_macro macro = {arena_string(arena, named->name),
                                 native_spell(arena, l->module, named->name, &named->value)};
        if (!macro.text)
            continue;
        PUSH(arena, l->source->macros.list, macro);
        hasher_add_string(hasher, macro.name);
        hasher_add_string(hasher, macro.text);
        text_format(&said, "\n%s", macro.text);
    }
    return text_string(&said);
}

static void find_nvrtc(const struct loading *l, struct hasher *hasher) {
    char *path;
    kiln_status status = toolchain_find_nvrtc(l->module->runtime->device->driver_version, &path);
    if (status == KILN_ERROR_NOT_FOUND)
        return;
    or_fail(status);
    arena_defer(&l->module->arena, heap_free, path);
    const struct shelf_item *library = shelf_find(&l->source->toolkit, path);
    l->source->nvrtc_path = library ? library->real : path;
    toolchain_hash_size(hasher, path);
}

static struct cu_folders folders_to_search(const struct loading *l) {
    /* From NVRTC's own folder, in a toolkit and in pip's wheels. */
    static const char *const toolkit[] = {"../include", "../include/cccl",
                                          "../../cuda_runtime/include", "../../cuda_cccl/include"};
    struct arena *arena = &l->module->arena;
    struct cu_folders folders = {0};
    const char *list = l->options->search_path;
    for (const char *path; (path = next_word(arena, &list, ":"));)
        PUSH(arena, folders.list, (struct cu_folder){path, &l->module->shelf});
    const char *library = l->source->nvrtc_path;
    const char *slash = library ? strrchr(library, '/') : NULL;
    for (int i = 0; slash && i < COUNT_OF(toolkit); i++) {
        const struct shelf_item *folder =
            shelf_find(&l->source->toolkit,
                       arena_format(arena, "%.*s/%s", (int)(slash - library), library, toolkit[i]));
        if (folder)
            PUSH(arena, folders.list, (struct cu_folder){folder->real, &l->source->toolkit});
    }
    return folders;
}

static struct cu_file main_file(kiln_module *module) {
    struct shelf_item item = {.text = module->options.source, .size = module->options.source_size};
    if (!item.text)
        item = *shelf_read(&module->shelf, module->path, CU_MAX_SOURCE_BYTES);
    if (item.size > CU_MAX_SOURCE_BYTES)
        fail(KILN_ERROR_LIMIT, "%s is past the limit on source (%d bytes)", module->path,
             CU_MAX_SOURCE_BYTES);
    if (strlen(item.text) != item.size)
        fail(KILN_ERROR_SYNTAX, "%s is not text: it holds a NUL", module->path);
    return (struct cu_file){module->path, item.text, .shelf = &module->shelf};
}

static void read_cuda(const struct loading *l, const char *macros, struct hasher *hasher) {
    kiln_module *module = l->module;
    struct native_source *source = l->source;
    find_nvrtc(l, hasher);
    source->unit = cu_gather(&module->arena, main_file(module), folders_to_search(l), macros);
    hasher_add(hasher, &source->unit.digest, sizeof source->unit.digest);
    for (int i = 0; i < source->unit.files.count; i++) {
        const struct cu_file *file = source->unit.files.items[i];
        if (module->runtime->flags & KILN_LINE_INFORMATION)
            hasher_add_string(hasher, file->path);
        if (file->shelf == &module->shelf)
            cu_find_globals(&module->arena, file->path, file->text, &source->entries);
    }
}

static void read_ptx(const struct loading *l, struct hasher *hasher) {
    struct arena *arena = &l->module->arena;
    struct cu_file file = main_file(l->module);
    file.text += utf8_mark_length(file.text, strlen(file.text));
    PUSH(arena, l->source->unit.files, arena_copy(arena, &file, 1, sizeof file));
    hasher_add_string(hasher, file.text);
    cu_find_ptx_entries(arena, file.path, file.text, &l->source->entries);
}

static void read_source(void *data) {
    struct loading *l = data;
    kiln_module *module = l->module;
    module->source = l->source = NEW(&module->arena, struct native_source);
    struct hasher hasher;
    hasher_start(&hasher);
    read_options(l, &hasher);
    const char *macros = read_macros(l, &hasher);
    if (native_is_ptx(module))
        read_ptx(l, &hasher);
    else
        read_cuda(l, macros, &hasher);
    l->source->fingerprint = hasher_finish(&hasher);
    for (int i = 0; i < l->source->entries.list.count; i++)
        PUSH(&module->arena, module->kernel_names, l->source->entries.list.items[i].name);
}

/* Configs, grids and keys are Python's here too, so the module has an interpreter. */
static kiln_status load(kiln_module *module, const kiln_module_options *options) {
    static const char preamble[] = "import triton\nimport triton.language as tl\n";
    kiln_module_options python = {.value_count = options->value_count,
                                  .values = options->values,
                                  .source = preamble,
                                  .source_size = sizeof preamble - 1};
    TRY(triton_language.load(module, &python));
    return protect(read_source, &(struct loading){module, options, NULL});
}

static void unload(kiln_module *module) {
    struct native_source *source = module->source;
    if (source)
        shelf_release(&source->toolkit);
    triton_language.unload(module);
}

static bool can_compile(const kiln_module *module) {
    return native_is_ptx(module) || ((const struct native_source *)module->source)->nvrtc_path;
}

/* ---- Kernels ---- */

struct description {
    kiln_kernel *kernel;
    const kiln_kernel_options *options;
    struct native_kernel *native;
    VECTOR(const char *) set_names; /* all that a config or `bound` gives a value */
};

static void note_named(struct description *d, const kiln_named *values, uint64_t count) {
    for (uint64_t i = 0; values && i < count; i++)
        if (values[i].name)
            PUSH(&d->kernel->arena, d->set_names, values[i].name);
}

/* The names in Python's keyword arguments. The tuner judges the rest of the text. */
static void note_keywords(struct description *d, const char *text) {
    struct cu_lexer lexer = cu_lexer_of(text ? text : "");
    struct cu_token name = {0};
    for (struct cu_token token; (token = cu_next(&lexer)).kind != CU_END; name = token) {
        if (name.kind == CU_NAME && cu_is(&token, "=") && *lexer.next != '=')
            PUSH(&d->kernel->arena, d->set_names, cu_spelling(&d->kernel->arena, &name));
        /* Python's floor division starts no comment. */
        size_t gap = strspn(lexer.next, " ");
        if (starts_with(lexer.next + gap, "//"))
            lexer.next += gap + 2;
    }
}

static void note_set_names(struct description *d) {
    const kiln_kernel_options *options = d->options;
    for (uint32_t i = 0; options->configs && i < options->config_count; i++) {
        note_keywords(d, options->configs[i].text);
        note_named(d, options->configs[i].values, options->configs[i].value_count);
    }
    kiln_tune_options tuning;
    or_fail(SIZED_READ(&tuning, options->tuning, kiln_tune_options));
    note_keywords(d, tuning.space);
    note_named(d, options->bound, options->bound_count);
}

static bool is_set(const struct description *d, const char *name) {
    for (int i = 0; i < d->set_names.count; i++)
        if (strcmp(d->set_names.items[i], name) == 0)
            return true;
    return false;
}

static void add_parameter(kiln_kernel *kernel, const struct cu_parameter *source) {
    struct parameter *parameter = kernel_add_slot(kernel, source->name, 0);
    kiln_dtype dtype = source->type.dtype;
    bool is_pointer = source->type.form == CU_POINTER;
    enum rule_kind typed = is_pointer ? RULE_POINTER : RULE_SCALAR;
    parameter->rule = (struct rule){.kind = dtype ? typed : RULE_NATIVE, .dtype = (uint8_t)dtype};
    if (dtype)
        parameter->info.type =
            arena_format(&kernel->arena, "%s%s", is_pointer ? "*" : "", kiln_dtype_name(dtype));
}

/* None stands for the source's own default, or for no definition. */
static void add_constant(kiln_kernel *kernel, const char *name, bool has_default) {
    struct parameter *parameter =
        kernel_add_slot(kernel, name, KILN_CONSTEXPR | (has_default ? KILN_HAS_DEFAULT : 0));
    parameter->rule.kind = RULE_CONSTEXPR;
    parameter->info.type = "constexpr";
    parameter->value = has_default ? kiln_none() : kiln_default();
}

static bool is_in_source(const kiln_module *module, const char *name) {
    const struct cu_unit *unit = &((const struct native_source *)module->source)->unit;
    for (int i = 0; i < unit->files.count; i++)
        if (cu_mentions(unit->files.items[i]->text, name))
            return true;
    return false;
}

static bool is_in_expression(const char *text, const char *name) {
    while (text && *text) {
        size_t length = strspn(text, NAME_CHARACTERS);
        if (length && length == strlen(name) && starts_with(text, name))
            return true;
        text += MAX(length, 1);
    }
    return false;
}

/* A name that nothing mentions gets no slot, and so is refused like any other mistake. */
static void add_macro(struct description *d, const char *name) {
    kiln_kernel *kernel = d->kernel;
    if (kernel_find_slot(kernel, name) >= 0 || config_is_option(name))
        return;
    if (is_in_source(kernel->module, name))
        PUSH(&kernel->arena, d->native->macro_slots, kernel->slot_count);
    else if (!is_in_expression(d->options->grid, name) &&
             !is_in_expression(d->options->block, name) &&
             !is_in_expression(d->options->shared, name))
        return;
    add_constant(kernel, name, true);
}

static void read_kernel(void *data) {
    struct description *d = data;
    kiln_kernel *kernel = d->kernel;
    const struct native_source *source = kernel->module->source;
    const struct cu_entry *entry = cu_entry_named(&source->entries, kernel->info.name);
    if (!entry)
        fail(KILN_ERROR_NOT_FOUND, "%s defines no kernel named '%s'", kernel->module->path,
             kernel->info.name);
    if (!kernel->runtime->toolchain.arch)
        fail(KILN_ERROR_UNSUPPORTED, "%s: CUDA C++ and PTX cannot run on the CPU", entry->name);
    kernel->source = d->native = NEW(&kernel->arena, struct native_kernel);
    d->native->entry = entry;
    kernel->fingerprint = source->fingerprint;
    kernel->info.path = entry->path;
    kernel->info.line = (uint32_t)entry->line;
    kernel->options.fp_fusion = true;
    kernel->options.is_native = true;

    note_set_names(d);
    for (int i = 0; i < entry->parameters.count; i++)
        add_parameter(kernel, &entry->parameters.items[i]);
    for (int i = 0; i < entry->template_parameters.count; i++) {
        const struct cu_template_parameter *parameter = &entry->template_parameters.items[i];
        if (parameter->deduced_from < 0 || is_set(d, parameter->name))
            add_constant(kernel, parameter->name, parameter->default_text != NULL);
    }
    for (int i = 0; i < d->set_names.count; i++)
        add_macro(d, d->set_names.items[i]);
}

static kiln_status describe(kiln_kernel *kernel, const kiln_kernel_options *options) {
    return protect(read_kernel, &(struct description){.kernel = kernel, .options = options});
}

#define NATIVE_LANGUAGE(its_name)                                                       \
    {                                                                                   \
        .name = (its_name), .load = load, .unload = unload, .can_compile = can_compile, \
        .describe = describe, .hash = native_hash, .translate = native_translate,       \
    }

const struct language cuda_language = NATIVE_LANGUAGE("cuda");
const struct language ptx_language = NATIVE_LANGUAGE("ptx");
