/* Scripts: what hooks in the source do to a call's memory.
 *
 * A hook cannot read the device's memory, so the evaluator can run it ahead of time and note what
 * it asks for. Playing those notes needs no evaluator, and so no lock, and adds none of Python's
 * time to a trial. */
#ifndef AUTOTUNE_SCRIPT_H
#define AUTOTUNE_SCRIPT_H

#include "autotune/action.h"
#include "autotune/rig.h"
#include "autotune/scope.h"

struct script {
    int count;
    const struct action *actions;
};

/* Runs the hooks, any of which may be NULL. The script lasts as long as the scope. `asker` tells
 * apart those who might ask about the same slots. */
kiln_status script_record(struct scope *scope, const void *asker, struct known known,
                          const kiln_arg *const *slots, struct py_value *const hooks[SCRIPT_PARTS],
                          bool reset_only, const struct script **script);

/* Points the slots of descriptors whose block_shape the script sets at changed copies. */
void script_set_blocks(const struct script *script, const kiln_arg **slots,
                       kiln_arg copies[SCRIPT_MAX_BLOCKS]);

/* Where scripts are played. It keeps the memory of clones from one playing to the next. */
struct stage {
    struct rig *rig;
    struct clone {
        kiln_arg arg;
        void *memory;
        uint64_t bytes;
    } clones[SCRIPT_MAX_CLONES];
};

kiln_status stage_play(struct stage *stage, const struct script *script, enum script_part part,
                       const kiln_arg *const *slots);
/* Sets each element of a buffer or tensor to the pattern. */
kiln_status stage_fill(struct stage *stage, const kiln_arg *memory, const unsigned char pattern[8]);
void stage_release(struct stage *stage);

#endif
