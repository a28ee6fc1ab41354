#include "cli/signature.h"

#include "cli/elements.h"
#include "cli/output.h"
#include "cli/session.h"

#include <stdlib.h>
#include <string.h>

static const int64_t sample_shape[] = {16, 16, 16, 16, 16, 16, 16, 16};

/* Cuts "*fp32:16" in two, and gives the element type, or NULL. */
static const struct element_type *split_type(char *text, const char **mark) {
    char *colon = strrchr(text, ':');
    char *name = format_text("%.*s", (int)(colon ? (size_t)(colon - text) : strlen(text)), text);
    const struct element_type *type = element_type_spelled(name + (name[0] == '*'));
    free(name);
    *mark = colon ? colon + 1 : "";
    return type;
}

/* A pointer is aligned to 16 bytes unless ":1" follows. With ":2d", it is a tensor of two axes. */
static bool parse_pointer(const struct element_type *type, const char *mark, kiln_arg *arg) {
    uintptr_t address = PRETEND_ADDRESS + (strcmp(mark, "1") == 0 ? type->size : 0);
    unsigned rank = (unsigned)(mark[0] - '0');
    if (rank <= COUNT_OF(sample_shape) && strcmp(mark + 1, "d") == 0)
        *arg = kiln_tensor((void *)address, type->dtype, (int)rank, sample_shape, NULL);
    else
        *arg = kiln_buffer((void *)address, type->dtype, 1);
    return arg->kind == KILN_ARG_TENSOR || !*mark || !strcmp(mark, "1") || !strcmp(mark, "16");
}

/* An integer is a multiple of 16 only if ":16" follows. */
static bool parse_scalar(const struct element_type *type, const char *mark, kiln_arg *arg) {
    bool aligned = strcmp(mark, "16") == 0;
    if (type->kind == ELEMENT_BOOL)
        *arg = kiln_bool(true);
    else
        *arg = type->kind == ELEMENT_FLOAT ? kiln_float(1) : kiln_int(aligned ? 16 : 17);
    arg->dtype = type->dtype;
    return aligned || !*mark || strcmp(mark, "1") == 0;
}

/* As Triton spells it: "tensordesc<fp16[128, 64]>". */
static bool parse_descriptor(char *text, int64_t *block, kiln_arg *arg) {
    char name[16];
    int length = 0;
    sscanf(text, "tensordesc<%15[a-z0-9]%n", name, &length);
    const struct element_type *type = length ? element_type_spelled(name) : NULL;
    if (!type)
        return false;
    size_t rank = 0;
    for (text += length; rank < COUNT_OF(sample_shape) && *text == (rank ? ',' : '['); rank++)
        block[rank] = strtoll(text + 1, &text, 10);
    *arg = kiln_descriptor(
        kiln_tensor((void *)PRETEND_ADDRESS, type->dtype, (int)rank, sample_shape, NULL), block);
    return strcmp(text, "]>") == 0;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A word that is no type is a constant. It is a string only where a constexpr is wanted, since
 * anywhere else it is far likelier to be a type misspelt. `block` has room for a number for each of
 * the text's bytes. */
static bool parse_entry(char *text, bool takes_words, int64_t *block, kiln_arg *arg) {
    *arg = kiln_default();
    if (strcmp(text, "_") == 0)
        return true;
    if (strchr(QUOTES, text[0]))
        return parse_constant(text, arg);
    if (starts_with(text, "tensordesc<"))
        return parse_descriptor(text, block, arg);
    const char *mark;
    const struct element_type *type = split_type(text, &mark);
    if (type)
        return (text[0] == '*' ? parse_pointer : parse_scalar)(type, mark, arg);
    if (!parse_constant(text, arg))
        return false;
    return arg->kind != KILN_ARG_STRING || (takes_words && text[0] != '*' && !strchr(text, ':'));
}

/* Commas and spaces end an entry, except between its quotes or brackets. */
static char *end_of_entry(char *text) {
    char *closing = strchr(QUOTES, text[0]) ? strchr(text + 1, text[0]) : NULL;
    text = closing ? closing : text;
    for (text += strcspn(text, ", ["); *text == '['; text += strcspn(text, ", ["))
        text += strcspn(text, "]");
    return text;
}

const kiln_parameter *parameter_at(const kiln_kernel *kernel, uint32_t slot) {
    const kiln_parameter *parameter;
    for (uint32_t i = 0; (parameter = kiln_kernel_parameter(kernel, i)); i++)
        if (parameter->slot == (int32_t)slot)
            break;
    return parameter;
}

bool signature_parse(struct signature *signature, const kiln_kernel *kernel, const char *text) {
    *signature = (struct signature){.args = allocate(strlen(text), sizeof(kiln_arg)),
                                    .text = format_text("%s", text),
                                    .blocks = allocate(strlen(text), sizeof(int64_t))};
    char *rest = signature->text;
    for (char *entry; *(entry = rest + strspn(rest, ", "));) {
        rest = end_of_entry(entry);
        if (*rest)
            *rest++ = '\0';
        int64_t *block = signature->blocks + (entry - signature->text);
        const kiln_parameter *parameter = parameter_at(kernel, signature->count);
        bool takes_words = !parameter || parameter->flags & KILN_CONSTEXPR;
        if (!parse_entry(entry, takes_words, block, &signature->args[signature->count++]))
            return failure("in the signature, there is no type '%s': write as in *fp16, i32, True "
                           "or tl.float32, and put a string in quotes",
                           entry);
    }
    return true;
}

void signature_free(struct signature *signature) {
    free(signature->args);
    free(signature->text);
    free(signature->blocks);
}

static const char *declared_entry(const kiln_parameter *parameter) {
    if (parameter->flags & KILN_EXTRA)
        return "i64";
    if (parameter->type && !(parameter->flags & KILN_CONSTEXPR))
        return parameter->type;
    return parameter->flags & KILN_HAS_DEFAULT ? "_" : NULL;
}

char *signature_declared(const kiln_kernel *kernel) {
    char *signature = format_text("%s", "");
    const kiln_parameter *parameter;
    for (uint32_t i = 0; (parameter = kiln_kernel_parameter(kernel, i)); i++) {
        if (parameter->slot < 0)
            continue;
        const char *entry = declared_entry(parameter);
        if (!entry)
            break;
        char *longer = format_text("%s,%s", signature, entry);
        free(signature);
        signature = longer;
    }
    return signature;
}
