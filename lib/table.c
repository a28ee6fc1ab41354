/* Every public function in one table, for hosts that use dlopen. */
#include "base/error.h"

#define AS_ENTRY(result, name, parameters) .name = kiln_##name,

static const kiln_api table = {
    .size = sizeof table, .api_version = KILN_API_VERSION, KILN_FUNCTIONS(AS_ENTRY)};

const kiln_api *kiln_get_api(uint32_t api_version) {
    if (api_version <= KILN_API_VERSION)
        return &table;
    error_set(KILN_ERROR_UNSUPPORTED, "this Kiln has version %d of the API, not %u",
              KILN_API_VERSION, api_version);
    return NULL;
}
