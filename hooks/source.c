/* The one way for a subscriber to see a source is to export a bundle, whose format is public. */
#include "hooks/source.h"

#include "base/json.h"

#include <string.h>

enum {
    BUNDLE_HEADER_SIZE = 32
};

static void append(void *text, const void *bytes, uint64_t size) {
    text_append(text, bytes, size);
}

/* NULL if there is no such place. */
static const char *text_at(const char *manifest, const json_t *place) {
    const char *blobs = manifest + strlen(manifest) + 1;
    return place ? blobs + json_integer_value(json_array_get(place, 0)) : NULL;
}

static void read_module(struct arena *arena, const char *manifest, const json_t *module,
                        struct source *source) {
    const char *language = json_string_value(json_object_get(module, "language"));
    source->is_native = strcmp(language, "triton") != 0;
    source->suffix = !source->is_native ? ".py" : strcmp(language, "ptx") == 0 ? ".ptx" : ".cu";
    source->text = text_at(manifest, json_object_get(module, "source"));
    const json_t *files = json_object_get(module, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const char *text = text_at(manifest, json_object_get(file, "text"));
        if (!source->text &&
            json_equal(json_object_get(file, "path"), json_object_get(module, "path")))
            source->text = text;
        else if (text)
            PUSH(arena, source->imports, text);
    }
    INVARIANT(source->text);
    source->stands_alone = !source->imports.count && !json_object_get(module, "values") &&
                           !json_object_get(module, "compiler_options");
}

struct source source_of(struct arena *arena, kiln_kernel *kernel) {
    /* On the heap, since a writer must return. */
    struct text *bundle = text_on_heap(arena);
    or_fail(kiln_bundle_export(&kernel, NULL, 1, append, bundle));
    const char *manifest = bundle->failed ? NULL : bundle->bytes + BUNDLE_HEADER_SIZE;
    json_t *root = json_keep(arena, manifest ? json_loads(manifest, 0, NULL) : NULL);
    struct source source = {.bundle = *bundle};
    read_module(arena, manifest, json_array_get(json_object_get(root, "modules"), 0), &source);
    return source;
}
