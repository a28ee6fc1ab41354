/* Comparing the configs' outputs. Each runs once from the same memory, and joins the first party
 * whose output it matches, or starts its own. The largest party is taken to be right. */
#include "autotune/search.h"

#include "autotune/argument.h"
#include "base/heap.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct party {
    unsigned char *output; /* each written buffer in turn */
    int members;
};

struct difference {
    const struct buffer *buffer;
    uint64_t index;
    double value, wanted;
};

static uint64_t output_bytes(const struct buffer *buffer) {
    return buffer->access & (KILN_WRITES | KILN_UPDATES) ? arg_bytes(buffer->arg) : 0;
}

/* Room for sums taken in another order, and for a last rounding that fell the other way. */
static double usual_tolerance(kiln_dtype dtype) {
    static const double tolerances[] = {
        [KILN_F8E4M3] = 0.125, [KILN_F8E5M2] = 0.25, [KILN_F8E4B15] = 0.125, [KILN_F16] = 1e-2,
        [KILN_BF16] = 2e-2,    [KILN_F32] = 1e-3,    [KILN_F64] = 1e-9,
    };
    return tolerances[dtype];
}

static double typical_size(kiln_dtype dtype, const unsigned char *elements, uint64_t count) {
    double sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        double value = element_decode(dtype, elements + i * kiln_dtype_size(dtype));
        sum += isfinite(value) ? fabs(value) / (double)count : 0;
    }
    return sum;
}

static bool buffer_differs(const struct buffer *buffer, double tolerance, const unsigned char *got,
                           const unsigned char *wanted, struct difference *difference) {
    kiln_dtype dtype = buffer->arg->dtype;
    size_t width = kiln_dtype_size(dtype);
    uint64_t count = output_bytes(buffer) / width;
    if (!memcmp(got, wanted, count * width))
        return false;
    bool is_float = usual_tolerance(dtype) > 0;
    tolerance = tolerance > 0 ? tolerance : usual_tolerance(dtype);
    /* An element near zero may be the difference of two typical ones. */
    double typical = typical_size(dtype, wanted, count);
    for (uint64_t i = 0; i < count; i++, got += width, wanted += width) {
        if (!memcmp(got, wanted, width))
            continue;
        double a = element_decode(dtype, got);
        double b = element_decode(dtype, wanted);
        bool is_close = (isnan(a) && isnan(b)) ||
                        (isfinite(b) && fabs(a - b) <= tolerance * (fabs(b) + typical));
        if (!is_float || !is_close) {
            *difference = (struct difference){buffer, i, a, b};
            return true;
        }
    }
    return false;
}

static bool differs(const struct search *search, const unsigned char *got,
                    const unsigned char *wanted, struct difference *difference) {
    uint64_t offset = 0;
    for (int i = 0; i < search->buffer_count; offset += output_bytes(&search->buffers[i++])) {
        if (buffer_differs(&search->buffers[i], search->tolerance, got + offset, wanted + offset,
                           difference))
            return true;
    }
    return false;
}

static kiln_status read_output(struct search *search, unsigned char **output) {
    struct rig *rig = search->rig;
    uint64_t total = 0;
    for (int i = 0; i < search->buffer_count; i++)
        total += output_bytes(&search->buffers[i]);
    unsigned char *to = *output ? *output : heap_alloc(total, 1);
    if (!to)
        return KILN_ERROR_MEMORY;
    *output = to;
    for (const struct buffer *b = search->buffers; b < search->buffers + search->buffer_count;
         b++) {
        if (output_bytes(b))
            TRY(rig->ops->copy(rig, to, b->arg->as.data, output_bytes(b)));
        to += output_bytes(b);
    }
    return rig->ops->wait(rig);
}

static kiln_status form_parties(struct search *search, struct trial **field, int count,
                                struct party *parties, int *party_of) {
    int formed = 0;
    for (int i = 0; i < count; i++) {
        search->timer = 0;
        TRY(search_run_once(search, field[i], true));
        if (field[i]->status != KILN_OK)
            continue;
        TRY(read_output(search, &parties[formed].output));
        struct difference difference;
        while (party_of[i] < formed &&
               differs(search, parties[formed].output, parties[party_of[i]].output, &difference))
            party_of[i]++;
        formed += party_of[i] == formed;
        parties[party_of[i]].members++;
    }
    return KILN_OK;
}

static void rule_out_minorities(struct search *search, struct trial **field, int count,
                                const struct party *parties, const int *party_of) {
    const struct party *largest = parties;
    for (int i = 1; i < count; i++)
        largest = parties[i].members > largest->members ? &parties[i] : largest;
    for (int i = 0; i < count; i++) {
        struct difference d;
        if (field[i]->status != KILN_OK ||
            !differs(search, parties[party_of[i]].output, largest->output, &d))
            continue;
        char numbers[64];
        format_in_c_locale(numbers, sizeof numbers, "%.9g, not %.9g", d.value, d.wanted);
        trial_fail(field[i], error_set(KILN_ERROR_ASSERT,
                                       "its output disagrees with that of %d other config%s: "
                                       "%s[%" PRIu64 "] is %s",
                                       largest->members, largest->members == 1 ? "" : "s",
                                       d.buffer->name, d.index, numbers));
    }
}

kiln_status search_compare(struct search *search, struct trial **field, int count) {
    struct party *parties = heap_alloc((size_t)count, sizeof *parties);
    int *party_of = heap_alloc((size_t)count, sizeof *party_of);
    kiln_status status = parties && party_of ? form_parties(search, field, count, parties, party_of)
                                             : KILN_ERROR_MEMORY;
    if (status == KILN_OK)
        rule_out_minorities(search, field, count, parties, party_of);
    for (int i = 0; parties && i < count; i++)
        heap_free(parties[i].output);
    heap_free(parties);
    heap_free(party_of);
    return status;
}
