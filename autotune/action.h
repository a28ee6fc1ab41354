/* What a hook in the source can do to memory. A mirror notes actions, and a script plays them. */
#ifndef AUTOTUNE_ACTION_H
#define AUTOTUNE_ACTION_H

#include <stdint.h>

enum {
    SCRIPT_MAX_ACTIONS = 1024,
    SCRIPT_MAX_CLONES = 16,
    SCRIPT_MAX_BLOCKS = 16, /* descriptors given a block_shape */
    SCRIPT_MAX_BLOCK_RANK = 5
};

/* The hooks that share a script, and with it whatever Python objects they pass between them. */
enum script_part {
    SCRIPT_CONFIG_HOOK,
    SCRIPT_PRE_HOOK,
    SCRIPT_POST_HOOK,
    SCRIPT_PARTS
};

/* An operand is a slot; or, counting down from -1, a clone. */
struct action {
    enum action_kind {
        ACTION_FILL,
        ACTION_COPY,
        ACTION_CLONE,
        ACTION_SET_BLOCK
    } kind;
    enum script_part part;
    int target, source;
    unsigned char pattern[8];
    int64_t block_shape[SCRIPT_MAX_BLOCK_RANK];
};

#endif
