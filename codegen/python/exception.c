/* Errors: their messages, Python's exceptions, and suggestions for misspelt names. */
#include "codegen/python/module.h"

enum {
    CALLERS_SHOWN = 12,
    LONGEST_SUGGESTION = 64,
    EDIT_COST = 2 * LONGEST_SUGGESTION /* a change of case costs 1, and only breaks ties */
};

static bool is_users(const struct py_frame *frame) {
    return frame->node && !(frame->module && frame->module->is_builtin);
}

/* A top-level statement's failure is kept and shown to all who need it, so its chain ends there. */
static const struct py_frame *next_in_chain(const struct py_frame *frame) {
    while (frame->kind == PY_FRAME_COMPREHENSION && frame->caller)
        frame = frame->caller;
    return frame->kind == PY_FRAME_TOP_LEVEL ? NULL : frame->caller;
}

void py_describe_callers(struct text *out, const struct py_frame *frame, const char *verb) {
    int count = 0;
    for (; frame; frame = next_in_chain(frame)) {
        if (!is_users(frame) || ++count > CALLERS_SHOWN)
            continue;
        text_format(out, "\n  %s %s:%d", verb, frame->node->source->path, frame->node->line);
        if (frame->function)
            text_format(out, ", in %s", frame->function->name);
        verb = "called from";
    }
    if (count > CALLERS_SHOWN)
        text_format(out, "\n  and %d more", count - CALLERS_SHOWN);
}

/* Builds on the heap, since the arena may be what is full. */
_Noreturn static void fail_here(struct py *py, kiln_status status, const char *message) {
    const struct py_frame *frame = py->at.frame;
    while (frame && !is_users(frame))
        frame = next_in_chain(frame);
    if (!frame)
        fail(status, "%s", message);
    struct text out = {0};
    py_source_describe(&out, frame->node->source, frame->node->line, frame->node->column, message);
    py_describe_callers(&out, next_in_chain(frame), "called from");
    status = out.failed ? error_no_memory() : error_set(status, "%s", text_string(&out));
    text_free(&out);
    fail_with(status);
}

void py_fail(struct py *py, kiln_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    py->raised = (struct py_raised){0};
    fail_here(py, status, error_message());
}

void py_raise(struct py *py, const char *type, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(KILN_ERROR_COMPILE, format, arguments);
    va_end(arguments);
    py->raised =
        (struct py_raised){.type = type, .message = arena_string(py->arena, error_message())};
    fail_here(py, KILN_ERROR_COMPILE, py->raised.message);
}

void py_throw(struct py *py, struct py_value *exception) {
    exception = py_unwrap(py, exception);
    if (exception->kind == PY_CLASS)
        exception = py_call_with(py, exception, NULL, 0);
    if (!py_exception_is(py, exception, "BaseException"))
        py_raise(py, "TypeError", "exceptions must derive from BaseException");
    const char *type = py_type_name(exception);
    const char *detail = py_to_string(py, exception);
    const char *message = *detail ? arena_format(py->arena, "%s: %s", type, detail) : type;
    py->raised = (struct py_raised){.type = type, .message = message, .value = exception};
    fail_here(py, KILN_ERROR_COMPILE, message);
}

struct py_value *py_catch(struct py *py, void (*body)(struct py *py, void *data), void *data) {
    kiln_status status = py_protect(py, body, data);
    struct py_raised raised = py->raised;
    if (status != KILN_OK && (status != KILN_ERROR_COMPILE || !raised.type))
        fail_with(status);
    py->raised = (struct py_raised){0};
    if (status == KILN_OK)
        return NULL;
    py_charge(py, PY_SLOW_STEP);
    if (raised.value)
        return raised.value;
    struct py_value *type = py_builtin(py, raised.type);
    struct py_value *message = py_str(py, raised.message);
    INVARIANT(type != NULL);
    return py_call_with(py, type, &message, 1);
}

bool py_exception_is(struct py *py, struct py_value *exception, const char *type) {
    return py_isinstance(py, exception, py_builtin(py, type));
}

void py_fail_size(struct py *py, const char *what, int limit) {
    error_set(KILN_ERROR_LIMIT, "past the limit on %s (%d)", what, limit);
    py->raised = (struct py_raised){.is_certain = true};
    fail_here(py, KILN_ERROR_LIMIT, error_message());
}

void py_fail_unknown(struct py *py, const struct py_value *unknown) {
    py_fail(py, KILN_ERROR_COMPILE,
            "the value of '%s' cannot be known without Python (%s); supply a value for '%s', or "
            "for a global that is computed from it",
            unknown->unknown.name, unknown->unknown.reason, unknown->unknown.name);
}

static int substitution_cost(char a, char b) {
    if (a == b)
        return 0;
    int lower = a | ('a' ^ 'A');
    return lower >= 'a' && lower <= 'z' && (a ^ b) == ('a' ^ 'A') ? 1 : EDIT_COST;
}

/* Swapping two neighbours counts as one edit. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int rows[3][LONGEST_SUGGESTION + 1];
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = EDIT_COST * j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3];
        const int *previous = rows[(i + 2) % 3];
        row[0] = EDIT_COST * i;
        for (int j = 1; j <= b_length; j++) {
            int best = MIN(previous[j], row[j - 1]) + EDIT_COST;
            best = MIN(best, previous[j - 1] + substitution_cost(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, rows[(i + 1) % 3][j - 2] + EDIT_COST);
            row[j] = best;
        }
    }
    return rows[a_length % 3][b_length];
}

void py_suggest(struct py_suggestion *suggestion, const char *candidate) {
    size_t wanted_length = strlen(suggestion->wanted);
    size_t length = strlen(candidate);
    if (wanted_length > LONGEST_SUGGESTION || length > LONGEST_SUGGESTION)
        return;
    int distance = edit_distance(suggestion->wanted, (int)wanted_length, candidate, (int)length);
    int allowed_edits = (int)(MAX(wanted_length, length) / 3);
    if (distance == 0 || distance / EDIT_COST > allowed_edits)
        return;
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void py_suggest_scope(struct py_suggestion *suggestion, const struct py_scope *scope) {
    for (int i = 0; i < scope->count; i++)
        if (scope->slots[i].value)
            py_suggest(suggestion, scope->slots[i].name);
}

void py_suggest_natives(struct py_suggestion *suggestion, const struct py_native *natives) {
    for (; natives && natives->name; natives++)
        py_suggest(suggestion, natives->name);
}

void py_suggest_words(struct py *py, struct py_suggestion *suggestion, const char *words) {
    while (words && *words) {
        size_t length = strcspn(words, " ");
        py_suggest(suggestion, arena_substring(py->arena, words, length));
        words += length + strspn(words + length, " ");
    }
}

const char *py_suggestion_text(struct py *py, const struct py_suggestion *suggestion) {
    return suggestion->best ? arena_format(py->arena, "; did you mean '%s'?", suggestion->best)
                            : "";
}
