#include "base/shelf.h"

#include "base/file.h"
#include "base/heap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static struct shelf_item *add(struct shelf *shelf, struct shelf_item item) {
    struct arena *arena = &shelf->arena;
    item.path = arena_string(arena, item.path);
    item.real = arena_string(arena, item.real);
    struct shelf_item *kept = arena_copy(arena, &item, 1, sizeof item);
    PUSH(arena, shelf->items, kept);
    map_put_string(arena, &shelf->index, kept->path, kept);
    if (!map_get_string(&shelf->index, kept->real))
        map_put_string(arena, &shelf->index, kept->real, kept);
    return kept;
}

static struct shelf_item *add_from_disk(struct shelf *shelf, const char *path, bool is_folder) {
    char *real = realpath(path, NULL);
    if (!real && errno == ENOMEM)
        fail_with(error_no_memory());
    if (real)
        arena_defer(&shelf->arena, free, real);
    return add(shelf, (struct shelf_item){path, real ? real : path, is_folder, NULL, 0});
}

void shelf_put(struct shelf *shelf, struct shelf_item item) {
    add(shelf, item);
}

const struct shelf_item *shelf_find(struct shelf *shelf, const char *path) {
    const struct shelf_item *item = map_get_string(&shelf->index, path);
    struct stat facts;
    if (item || shelf->is_sealed || stat(path, &facts) != 0)
        return item;
    if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode))
        return NULL;
    return add_from_disk(shelf, path, S_ISDIR(facts.st_mode));
}

const struct shelf_item *shelf_read(struct shelf *shelf, const char *path, size_t limit) {
    struct shelf_item *item = map_get_string(&shelf->index, path);
    if (item && item->text)
        return item;
    if (shelf->is_sealed)
        fail(KILN_ERROR_NOT_FOUND, "%s is not among the files that were kept", path);

    struct text contents = {0};
    kiln_status status = file_read(path, limit, &contents);
    if (status != KILN_OK) {
        text_free(&contents);
        fail_with(status);
    }
    arena_defer(&shelf->arena, heap_free, contents.bytes);
    if (!item)
        item = add_from_disk(shelf, path, false);
    item->text = text_string(&contents);
    item->size = contents.length;
    return item;
}

void shelf_release(struct shelf *shelf) {
    arena_release(&shelf->arena);
    *shelf = (struct shelf){0};
}
