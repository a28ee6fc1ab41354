#include "codegen/python/unicode.h"

#include "base/bits.h"
#include "codegen/python/unicode_tables.h"

static bool is_in_set(const uint32_t *edges, int count, uint32_t character) {
    int passed = 0;
    while (passed < count && edges[passed] <= character)
        passed++;
    return passed % 2 == 1;
}

bool unicode_starts_name(uint32_t character) {
    return is_in_set(name_start_edges, COUNT_OF(name_start_edges), character);
}

bool unicode_continues_name(uint32_t character) {
    return unicode_starts_name(character) ||
           is_in_set(name_continue_edges, COUNT_OF(name_continue_edges), character);
}

/* Hangul syllables are numbered by their leading consonant, vowel and optional trailing one. */
static uint32_t compose_hangul(uint32_t base, uint32_t next) {
    enum {
        LEAD = 0x1100,
        VOWEL = 0x1161,
        TRAIL = 0x11a7,
        SYLLABLE = 0xac00,
        LEADS = 19,
        VOWELS = 21,
        TRAILS = 28
    };
    if (base - LEAD < LEADS && next - VOWEL < VOWELS)
        return SYLLABLE + ((base - LEAD) * VOWELS + next - VOWEL) * TRAILS;
    bool lacks_trail = base - SYLLABLE < LEADS * VOWELS * TRAILS && (base - SYLLABLE) % TRAILS == 0;
    return lacks_trail && next > TRAIL && next < TRAIL + TRAILS ? base + next - TRAIL : 0;
}

/* The one character that means `base` followed by `next`, or 0. */
static uint32_t compose(uint32_t base, uint32_t next) {
    for (int i = 0; i < COUNT_OF(compositions); i++)
        if (compositions[i].base == base && compositions[i].mark == next)
            return compositions[i].composed;
    return compose_hangul(base, next);
}

/* The last character is held back, as the next may combine with it. */
struct normal_name {
    struct text text;
    uint32_t held;
};

static void add_character(struct normal_name *name, uint32_t character) {
    uint32_t composed = compose(name->held, character);
    if (!composed && name->held)
        utf8_append(&name->text, name->held);
    name->held = composed ? composed : character;
}

static void add_equivalent(struct normal_name *name, uint32_t character) {
    for (int i = 0; i < COUNT_OF(expansions); i++) {
        if (expansions[i].from != character)
            continue;
        for (int j = 0; j < COUNT_OF(expansions[i].to) && expansions[i].to[j]; j++)
            add_character(name, expansions[i].to[j]);
        return;
    }
    for (int i = 0; i < COUNT_OF(equivalents); i++) {
        if (character - equivalents[i].from < equivalents[i].count) {
            add_character(name, equivalents[i].to + character - equivalents[i].from);
            return;
        }
    }
    add_character(name, character);
}

const char *unicode_normal_name(struct arena *arena, const char *name, size_t length) {
    struct normal_name normal = {.text = {.arena = arena}};
    for (const char *at = name; at < name + length;) {
        uint32_t character = 0;
        int size = utf8_decode(at, &character);
        INVARIANT(size > 0);
        add_equivalent(&normal, character);
        at += size;
    }
    utf8_append(&normal.text, normal.held);
    return text_string(&normal.text);
}
