/* The stored form of a binary: a header, and then pieces, each with its length before it and a NUL
 * after it. Numbers are in the machine's own order, as a binary serves only its own kind. */
#include "lib/cache/binary.h"

#include <string.h>

enum {
    FORMAT_VERSION = 1
};

static const char magic[8] = "KILNBIN";

struct header {
    char magic[8];
    uint64_t version;
    struct digest checksum; /* of all that follows the header */
};

/* It depends on the version, so that a version that is damaged can be told from another one. */
static struct digest checksum_of(const char *body, size_t size) {
    struct digest checksum = digest_of(body, size);
    checksum.low ^= FORMAT_VERSION - 1;
    return checksum;
}

static void put(struct text *out, const void *bytes, size_t size) {
    uint64_t length = size;
    text_append(out, &length, sizeof length);
    if (size)
        text_append(out, bytes, size);
    text_append(out, "", 1);
}

static void put_string(struct text *out, const char *string) {
    put(out, string, strlen(string));
}

void binary_encode(const struct binary *binary, struct text *out) {
    const struct binary_facts *facts = &binary->facts;
    struct header header = {.version = FORMAT_VERSION};
    size_t start = out->length;
    text_append(out, &header, sizeof header);

    put(out, &binary->key, sizeof binary->key);
    put(out, facts, sizeof *facts);
    put_string(out, binary->name);
    put_string(out, binary->target);
    put_string(out, binary->symbol);
    put(out, binary->access, facts->parameter_count);
    put(out, binary->tensor_maps, facts->record.tensor_map_count * sizeof *binary->tensor_maps);
    for (uint32_t i = 0; i < facts->site_count; i++) {
        put_string(out, binary->sites[i].message);
        put(out, &binary->sites[i].place, sizeof binary->sites[i].place);
    }
    put(out, binary->cost.steps, binary->cost.count * sizeof *binary->cost.steps);
    put_string(out, binary->ptx ? binary->ptx : "");
    put(out, binary->code, binary->code_size);

    if (out->failed)
        return;
    size_t body = start + sizeof header;
    memcpy(header.magic, magic, sizeof magic);
    header.checksum = checksum_of(out->bytes + body, out->length - body);
    memcpy(out->bytes + start, &header, sizeof header);
}

struct reader {
    struct arena *arena;
    const char *next;
    size_t left;
};

static void expect(bool condition) {
    if (!condition)
        fail(KILN_ERROR_IO, "the stored binary is damaged");
}

/* Copies the next piece, with its NUL. */
static void *take(struct reader *reader, size_t *size) {
    uint64_t length;
    expect(reader->left >= sizeof length);
    memcpy(&length, reader->next, sizeof length);
    const char *start = reader->next + sizeof length;
    reader->left -= sizeof length;
    expect(length < reader->left && start[length] == '\0');
    reader->next = start + length + 1;
    reader->left -= length + 1;
    *size = length;
    return arena_copy(reader->arena, start, length + 1, 1);
}

static void *take_exactly(struct reader *reader, size_t wanted) {
    size_t size;
    void *piece = take(reader, &size);
    expect(size == wanted);
    return piece;
}

static const char *take_string(struct reader *reader) {
    size_t size;
    return take(reader, &size);
}

static const struct binary_site *take_sites(struct reader *reader, uint32_t count) {
    expect(count <= reader->left / sizeof(struct binary_site));
    struct binary_site *sites = NEW_ARRAY(reader->arena, struct binary_site, count);
    for (uint32_t i = 0; i < count; i++) {
        sites[i].message = take_string(reader);
        sites[i].place = *(int32_t *)take_exactly(reader, sizeof sites[i].place);
    }
    return sites;
}

static struct ir_cost_model take_cost_model(struct reader *reader) {
    size_t size;
    const struct ir_cost_step *steps = take(reader, &size);
    return (struct ir_cost_model){steps, (uint32_t)(size / sizeof *steps)};
}

static bool read_header(const struct text *stored, struct header *header) {
    if (stored->length < sizeof *header)
        return false;
    memcpy(header, stored->bytes, sizeof *header);
    return memcmp(header->magic, magic, sizeof magic) == 0;
}

static bool is_whole(const struct text *stored, const struct header *header) {
    return digest_equal(header->checksum, checksum_of(stored->bytes + sizeof *header,
                                                      stored->length - sizeof *header));
}

/* Builds may differ in the size of a piece with no new version, as they never share a key. One that
 * names another version, but has this one's checksum, is damaged. */
bool binary_is_foreign(const struct text *stored) {
    struct header header;
    if (!read_header(stored, &header))
        return false;
    return header.version == FORMAT_VERSION ? is_whole(stored, &header)
                                            : !is_whole(stored, &header);
}

static void decode(struct arena *arena, const struct text *stored, struct binary *binary) {
    struct header header = {0};
    expect(read_header(stored, &header));
    if (header.version != FORMAT_VERSION)
        fail(KILN_ERROR_IO, "the stored binary is in another version of the format");
    expect(is_whole(stored, &header));
    struct reader reader = {arena, stored->bytes + sizeof header, stored->length - sizeof header};

    const struct binary_facts *facts = &binary->facts;
    binary->key = *(struct digest *)take_exactly(&reader, sizeof binary->key);
    binary->facts = *(struct binary_facts *)take_exactly(&reader, sizeof *facts);
    expect(facts->record.tensor_map_count <= MAX_TENSOR_MAPS);
    binary->name = take_string(&reader);
    binary->target = take_string(&reader);
    binary->symbol = take_string(&reader);
    binary->access = take_exactly(&reader, facts->parameter_count);
    binary->tensor_maps =
        take_exactly(&reader, facts->record.tensor_map_count * sizeof *binary->tensor_maps);
    binary->sites = take_sites(&reader, facts->site_count);
    binary->cost = take_cost_model(&reader);
    const char *ptx = take_string(&reader);
    binary->ptx = *ptx ? ptx : NULL;
    binary->code = take(&reader, &binary->code_size);
    expect(reader.left == 0);
}

struct decoding {
    struct arena *arena;
    const struct text *stored;
    struct binary *binary;
};

static void run_decoding(void *data) {
    const struct decoding *job = data;
    decode(job->arena, job->stored, job->binary);
}

kiln_status binary_decode(struct arena *arena, const struct text *stored, struct binary *binary) {
    if (stored->failed)
        return error_no_memory();
    return protect(run_decoding, &(struct decoding){arena, stored, binary});
}
