/* Chooses the launches to save as case files. Saving waits for the stream, so those under capture
 * are passed over. */
#include "base/file.h"
#include "base/heap.h"
#include "hooks/observer.h"
#include "hooks/snapshot.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SAVED_KERNELS = 1024
};

struct saver {
    pthread_mutex_t lock;
    char *folder, *only_kernel;
    uint64_t launches_to_skip;
    char *saved[MAX_SAVED_KERNELS];
    int saved_count;
    kiln_status status; /* of the latest failure */
    char message[ERROR_MESSAGE_SIZE];
};

static bool is_saved(const struct saver *saver, const char *name) {
    for (int i = 0; i < saver->saved_count; i++)
        if (strcmp(saver->saved[i], name) == 0)
            return true;
    return false;
}

static bool claim(struct saver *saver, const kiln_event *event) {
    if (event->flags || /* anything but a plain launch of a kernel */
        (saver->only_kernel && strcmp(saver->only_kernel, event->name) != 0))
        return false;
    observer_lock(&saver->lock);
    bool claimed = false;
    if (saver->launches_to_skip > 0)
        saver->launches_to_skip--;
    else if (saver->saved_count < MAX_SAVED_KERNELS && !is_saved(saver, event->name))
        claimed = (saver->saved[saver->saved_count] = heap_string(event->name));
    saver->saved_count += claimed;
    observer_unlock(&saver->lock);
    return claimed;
}

static void note_failure(struct saver *saver, const kiln_event *event, kiln_status status) {
    error_within(status, "saving a launch of %s", event->name);
    observer_lock(&saver->lock);
    saver->status = status;
    strcpy(saver->message, error_message());
    observer_unlock(&saver->lock);
}

static void save(void *state, const kiln_event *event, uint64_t *slot) {
    struct saver *saver = state;
    struct snapshot *snapshot = (struct snapshot *)(uintptr_t)*slot;
    kiln_status status = KILN_OK;
    if (snapshot) {
        status = snapshot_finish(snapshot, event);
    } else if (event->kind == KILN_EVENT_ENTER && claim(saver, event)) {
        status = snapshot_start(event, saver->folder, &snapshot);
        *slot = (uintptr_t)snapshot;
    }
    if (status != KILN_OK)
        note_failure(saver, event, status);
}

static kiln_status close_saver(void *state) {
    struct saver *saver = state;
    kiln_status status = saver->status ? error_set(saver->status, "%s", saver->message) : KILN_OK;
    for (int i = 0; i < saver->saved_count; i++)
        heap_free(saver->saved[i]);
    heap_free(saver->folder);
    heap_free(saver->only_kernel);
    heap_free(saver);
    return status;
}

static kiln_status select_launch(struct saver *saver, const char *selection) {
    if (!(saver->only_kernel = heap_string(selection)))
        return KILN_ERROR_MEMORY;
    char *mark = strrchr(saver->only_kernel, '@'), *end;
    if (!mark)
        return KILN_OK;
    long long nth = strtoll(mark + 1, &end, 10);
    if (*end || nth < 1)
        return error_set(KILN_ERROR_ARGUMENT,
                         "'%s' must be a kernel's name, or NAME@N for its Nth launch", selection);
    *mark = '\0';
    saver->launches_to_skip = nth - 1;
    return KILN_OK;
}

kiln_status saver_open(const kiln_profiler_options *options, struct observer *observer) {
    if (!options->case_folder)
        return KILN_OK;
    struct saver *saver = heap_alloc(1, sizeof *saver);
    if (!saver)
        return KILN_ERROR_MEMORY;
    pthread_mutex_init(&saver->lock, NULL);
    *observer = (struct observer){KILN_EVENT_BIT(KILN_EVENT_ENTER), save, saver, close_saver};
    if (options->case_kernel)
        TRY(select_launch(saver, options->case_kernel));
    saver->folder = observer_path(options->case_folder);
    return saver->folder ? file_make_folders(saver->folder) : error_no_memory();
}
