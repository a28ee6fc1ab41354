#include "hooks/json.h"

#include "base/bits.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void json_add_string(struct text *text, const char *string) {
    text_add(text, "\"");
    while (string && *string) {
        uint32_t character;
        int length = utf8_decode(string, &character);
        if (length == 0)
            text_add(text, "\\ufffd");
        else if (character < ' ' || character == '"' || character == '\\' ||
                 (character >= 0x7f && character < 0xa0))
            text_format(text, "\\u%04x", character);
        else
            text_append(text, string, length);
        string += length ? length : 1;
    }
    text_add(text, "\"");
}

void json_add_double(struct text *text, double value) {
    if (isfinite(value))
        text_add_double(text, value);
    else
        json_add_string(text, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

static void add_tagged(struct text *text, const char *tag, const char *string) {
    text_format(text, "{\"%s\": ", tag);
    json_add_string(text, string);
    text_add(text, "}");
}

static bool add_tuple(struct text *text, const kiln_arg *tuple) {
    bool whole = true;
    text_add(text, "[");
    for (int64_t i = 0; i < tuple->count; i++) {
        text_add(text, i ? ", " : "");
        whole &= json_add_constant(text, &tuple->as.items[i]);
    }
    text_add(text, "]");
    return whole;
}

bool json_add_constant(struct text *text, const kiln_arg *value) {
    switch (value->kind) {
    case KILN_ARG_BOOL:
        text_add(text, value->as.i ? "true" : "false");
        return true;
    case KILN_ARG_INT:
    case KILN_ARG_UINT:
        if (value->kind == KILN_ARG_UINT && value->as.i < 0)
            text_format(text, "{\"u64\": %" PRId64 "}", value->as.i);
        else
            text_format(text, "%" PRId64, value->as.i);
        return true;
    case KILN_ARG_FLOAT:
        text_add(text, isfinite(value->as.f) ? "" : "{\"float\": ");
        json_add_double(text, value->as.f);
        text_add(text, isfinite(value->as.f) ? "" : "}");
        return true;
    case KILN_ARG_STRING:
        json_add_string(text, value->as.string);
        return true;
    case KILN_ARG_DTYPE:
        add_tagged(text, "dtype", kiln_dtype_name(value->dtype));
        return true;
    case KILN_ARG_FUNCTION:
        add_tagged(text, "function", value->as.string);
        return true;
    case KILN_ARG_TUPLE:
        return add_tuple(text, value);
    default:
        text_add(text, "null");
        return value->kind == KILN_ARG_NONE;
    }
}

static bool has_value(const kiln_config *config, const char *name) {
    for (uint32_t i = 0; i < config->value_count; i++)
        if (strcmp(config->values[i].name, name) == 0)
            return true;
    return false;
}

void json_add_config(struct text *text, const kiln_config *config) {
    const struct {
        const char *name;
        uint32_t value;
    } options[] = {{"num_warps", config->num_warps},
                   {"num_stages", config->num_stages},
                   {"num_ctas", config->num_ctas > 1 ? config->num_ctas : 0},
                   {"maxnreg", config->maxnreg}};
    const char *separator = "";
    text_add(text, "{");
    for (uint32_t i = 0; i < config->value_count; i++, separator = ", ") {
        text_add(text, separator);
        json_add_string(text, config->values[i].name);
        text_add(text, ": ");
        json_add_constant(text, &config->values[i].value);
    }
    for (int i = 0; i < COUNT_OF(options); i++) {
        if (options[i].value && !has_value(config, options[i].name)) {
            text_format(text, "%s\"%s\": %" PRIu32, separator, options[i].name, options[i].value);
            separator = ", ";
        }
    }
    text_add(text, "}");
}

void json_add_integers(struct text *text, const int64_t *integers, int count) {
    text_add(text, "[");
    for (int i = 0; i < count; i++)
        text_format(text, "%s%" PRId64, i ? ", " : "", integers[i]);
    text_add(text, "]");
}
