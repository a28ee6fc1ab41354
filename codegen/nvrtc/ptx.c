#include "codegen/nvrtc/ptx.h"

#include "codegen/nvrtc/lexer.h"

static const char *expansion_of(const struct cu_token *token, struct cu_macros macros) {
    for (int i = macros.list.count; i-- > 0;)
        if (cu_is(token, macros.list.items[i].name))
            return macros.list.items[i].text;
    return NULL;
}

const char *cu_expand(struct arena *arena, const char *ptx, struct cu_macros macros) {
    struct text out = {.arena = arena};
    struct cu_lexer lexer = cu_lexer_of(ptx);
    struct cu_token previous = {.start = ptx};
    for (struct cu_token token; (token = cu_next(&lexer)).kind != CU_END; previous = token) {
        /* Registers and modifiers have names of their own. */
        bool is_prefixed =
            previous.start + 1 == token.start && (cu_is(&previous, "%") || cu_is(&previous, "."));
        bool is_free = token.kind == CU_NAME && !is_prefixed;
        const char *expansion = is_free ? expansion_of(&token, macros) : NULL;
        if (expansion) {
            text_append(&out, ptx, (size_t)(token.start - ptx));
            text_add(&out, expansion);
            ptx = token.start + token.length;
        }
    }
    text_add(&out, ptx);
    return text_string(&out);
}

bool cu_ptx_is_arch_specific(const char *ptx) {
    struct cu_lexer lexer = cu_lexer_of(ptx);
    struct cu_token token;
    do
        token = cu_next(&lexer);
    while (token.kind != CU_END && !cu_is(&token, "target"));
    token = cu_next(&lexer);
    return token.kind == CU_NAME && token.start[token.length - 1] == 'a';
}

const char *cu_limit_registers(struct arena *arena, const char *ptx, const char *symbol,
                               int limit) {
    struct cu_lexer lexer = cu_lexer_of(ptx);
    struct cu_token previous = {.start = ptx};
    bool in_heading = false;
    for (struct cu_token token; (token = cu_next(&lexer)).kind != CU_END; previous = token) {
        in_heading |= cu_is(&previous, "entry") && cu_is(&token, symbol);
        if (in_heading && cu_is(&token, "maxnreg"))
            break;
        if (in_heading && cu_is(&token, "{"))
            return arena_format(arena, "%.*s.maxnreg %d %s", (int)(token.start - ptx), ptx, limit,
                                token.start);
    }
    return ptx;
}
