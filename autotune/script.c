#include "autotune/script.h"

#include "autotune/argument.h"
#include "autotune/mirror.h"
#include "base/bits.h"

#include <string.h>

/* ---- Recording ---- */

struct session {
    struct looking_glass glass;
    struct known known;
    struct py_value *const *hooks;
    bool reset_only;
    struct question question;
    const struct script *script;
};

static void call_hook(struct py *py, struct session *session, struct py_value *arguments) {
    enum script_part part = session->glass.part;
    const char *keyword = part == SCRIPT_POST_HOOK ? "exception" : "reset_only";
    struct py_value *values[] = {arguments, part == SCRIPT_POST_HOOK ? py_none() : py_bool(true)};
    bool has_keyword = part == SCRIPT_POST_HOOK || session->reset_only;
    py_call(py, session->hooks[part], &(struct py_args){values, 1, &keyword, has_keyword});
}

static const struct script *lasting_copy(struct scope *scope, const struct action *actions,
                                         int count) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_string(&hasher, "script");
    for (int i = 0; i < count; i++)
        hasher_add(&hasher, &actions[i], sizeof *actions);
    struct digest content = hasher_finish(&hasher);
    const struct script *kept = scope_kept(scope, content);
    if (!kept) {
        struct script copy = {count,
                              arena_copy(&scope->arena, actions, (size_t)count, sizeof *actions)};
        kept = arena_copy(&scope->arena, &copy, 1, sizeof copy);
        scope_keep(scope, content, kept);
    }
    return kept;
}

static void record(struct py *py, void *data) {
    struct session *session = data;
    struct looking_glass *glass = &session->glass;
    struct py_value *arguments = mirror_arguments(py, glass, session->known);
    for (glass->part = 0; glass->part < SCRIPT_PARTS; glass->part++) {
        if (session->hooks[glass->part])
            call_hook(py, session, arguments);
    }
    session->script = lasting_copy(glass->scope, glass->actions.items, glass->actions.count);
    if (!glass->saw_address)
        scope_remember(glass->scope, &session->question, session->script);
}

kiln_status script_record(struct scope *scope, const void *asker, struct known known,
                          const kiln_arg *const *slots, struct py_value *const hooks[SCRIPT_PARTS],
                          bool reset_only, const struct script **script) {
    struct question question = scope_question(scope, asker, slots);
    question.words[1] +=
        reset_only | !!hooks[SCRIPT_PRE_HOOK] << 1 | !!hooks[SCRIPT_POST_HOOK] << 2;
    *script = scope_recall(scope, &question);
    if (*script)
        return KILN_OK;
    struct session session = {{.scope = scope, .slots = slots, .records = true},
                              known,
                              hooks,
                              reset_only,
                              question,
                              NULL};
    TRY(scope_run(scope, record, &session));
    *script = session.script;
    return KILN_OK;
}

void script_set_blocks(const struct script *script, const kiln_arg **slots,
                       kiln_arg copies[SCRIPT_MAX_BLOCKS]) {
    for (const struct action *a = script->actions; a < script->actions + script->count; a++) {
        if (a->kind != ACTION_SET_BLOCK)
            continue;
        *copies = *slots[a->target];
        copies->block_shape = a->block_shape;
        slots[a->target] = copies++;
    }
}

/* ---- Playing ---- */

/* Two tensors of one shape and type, or one and a pattern, walked in runs of adjacent elements. */
struct sweep {
    struct rig *rig;
    const kiln_arg *target, *source;
    const unsigned char *pattern;
    int width;
    int outer_axes; /* the rest make up a run */
    uint64_t run;   /* in elements */
};

static kiln_status fill_run(const struct sweep *sweep, char *to) {
    struct rig *rig = sweep->rig;
    uint32_t halves[2];
    memcpy(halves, sweep->pattern, sizeof halves);
    if (sweep->width < 8)
        return rig->ops->fill(rig, to, halves[0], sweep->width, sweep->run);
    if (halves[0] == halves[1])
        return rig->ops->fill(rig, to, halves[0], 4, 2 * sweep->run);
    /* No device fills with 8 bytes, so write one element and keep doubling it. */
    TRY(rig->ops->fill(rig, to, halves[0], 4, 1));
    TRY(rig->ops->fill(rig, to + 4, halves[1], 4, 1));
    for (uint64_t done = 1; done < sweep->run; done *= 2)
        TRY(rig->ops->copy(rig, to + 8 * done, to, 8 * MIN(done, sweep->run - done)));
    return KILN_OK;
}

static kiln_status sweep_axis(const struct sweep *sweep, int axis, char *to, const char *from) {
    if (axis == sweep->outer_axes && !sweep->source)
        return fill_run(sweep, to);
    if (axis == sweep->outer_axes)
        return sweep->rig->ops->copy(sweep->rig, to, from, sweep->run * (uint64_t)sweep->width);
    for (int64_t i = 0; i < arg_size(sweep->target, axis); i++) {
        int64_t step = i * sweep->width;
        TRY(sweep_axis(sweep, axis + 1, to + step * arg_stride(sweep->target, axis),
                       from ? from + step * arg_stride(sweep->source, axis) : NULL));
    }
    return KILN_OK;
}

static bool same_strides(const kiln_arg *a, const kiln_arg *b) {
    for (int i = 0; i < arg_rank(a); i++) {
        if (arg_stride(a, i) != arg_stride(b, i))
            return false;
    }
    return true;
}

static kiln_status sweep_over(struct rig *rig, const kiln_arg *target, const kiln_arg *source,
                              const unsigned char *pattern) {
    if (!arg_bytes(target))
        return KILN_OK;
    struct sweep sweep = {
        rig, target, source, pattern, (int)kiln_dtype_size(target->dtype), arg_rank(target), 1};
    if (arg_is_dense(target) && (!source || same_strides(target, source))) {
        sweep.outer_axes = 0;
        sweep.run = (uint64_t)arg_elements(target);
    }
    for (int i = sweep.outer_axes - 1; i >= 0; i--) {
        if (arg_stride(target, i) != (int64_t)sweep.run ||
            (source && arg_stride(source, i) != (int64_t)sweep.run))
            break;
        sweep.run *= (uint64_t)arg_size(target, i);
        sweep.outer_axes--;
    }
    return sweep_axis(&sweep, 0, target->as.data, source ? source->as.data : NULL);
}

kiln_status stage_fill(struct stage *stage, const kiln_arg *memory,
                       const unsigned char pattern[8]) {
    return sweep_over(stage->rig, memory, NULL, pattern);
}

static kiln_status make_clone(struct rig *rig, struct clone *clone, const kiln_arg *original) {
    uint64_t bytes = arg_bytes(original);
    if (bytes > clone->bytes) {
        if (clone->memory)
            rig->ops->release(rig, clone->memory);
        *clone = (struct clone){0};
        TRY(rig->ops->allocate(rig, bytes, &clone->memory));
        clone->bytes = bytes;
    }
    clone->arg = *original;
    clone->arg.as.data = clone->memory;
    return bytes ? rig->ops->copy(rig, clone->memory, original->as.data, bytes) : KILN_OK;
}

static const kiln_arg *operand(const struct stage *stage, const kiln_arg *const *slots, int index) {
    return index >= 0 ? slots[index] : &stage->clones[-1 - index].arg;
}

kiln_status stage_play(struct stage *stage, const struct script *script, enum script_part part,
                       const kiln_arg *const *slots) {
    for (int i = 0; script && i < script->count; i++) {
        const struct action *action = &script->actions[i];
        if (action->part != part)
            continue;
        const kiln_arg *target = operand(stage, slots, action->target);
        const kiln_arg *source = operand(stage, slots, action->source);
        if (action->kind == ACTION_FILL)
            TRY(stage_fill(stage, target, action->pattern));
        else if (action->kind == ACTION_COPY)
            TRY(sweep_over(stage->rig, target, source, NULL));
        else if (action->kind == ACTION_CLONE)
            TRY(make_clone(stage->rig, &stage->clones[-1 - action->target], source));
    }
    return KILN_OK;
}

void stage_release(struct stage *stage) {
    for (int i = 0; i < SCRIPT_MAX_CLONES; i++) {
        if (stage->clones[i].memory)
            stage->rig->ops->release(stage->rig, stage->clones[i].memory);
    }
}
