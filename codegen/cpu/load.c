/* Loading object files with ORC.
 *
 * One JIT serves the process. Every object has the same entry name, so each gets a library of its
 * own; ORC's C interface can empty a library but not remove it, so emptied ones are used again. A
 * library sees nothing of the process but the functions that are listed here. */
#include "base/bits.h"
#include "base/fork.h"
#include "base/heap.h"
#include "codegen/cpu/cpu.h"
#include "codegen/cpu/math.h"
#include "codegen/cpu/report.h"
#include "codegen/cpu/special.h"

#include <llvm-c/LLJIT.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

struct cpu_code {
    LLVMOrcJITDylibRef library;
    struct cpu_code *next_spare;
};

/* Forks are held off while this is taken. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LLVMOrcLLJITRef jit;
static struct cpu_code *spares;
static unsigned library_count;
static char first_complaint[512]; /* of the load under way */

/* What the back end calls, and then what LLVM may call where the machine lacks an instruction. */
/* clang-format off */
#define IMPORTS(X) \
    X(cpu_report_assert) X(cpu_print_tile) X(cpu_to_float) X(sched_yield) X(memcpy) X(memmove) \
    X(memset) X(fma) X(fmaf) X(fmin) X(fminf) X(fmax) X(fmaxf) X(floor) X(floorf) X(ceil) \
    X(ceilf) X(trunc) X(truncf) X(round) X(roundf) X(rint) X(rintf) X(ldexp) X(ldexpf)
/* clang-format on */

static any_function *find_import(const char *name) {
#define AS_IMPORT(function) {#function, (any_function *)(function)},
    static const struct {
        const char *name;
        any_function *address;
    } imports[] = {IMPORTS(AS_IMPORT)};
    for (int i = 0; i < COUNT_OF(imports); i++)
        if (strcmp(imports[i].name, name) == 0)
            return imports[i].address;
    const struct math_function *function = math_find_symbol(name);
    return function ? cpu_math_address(function) : NULL;
}

static LLVMErrorRef define_imports(LLVMOrcDefinitionGeneratorRef generator, void *context,
                                   LLVMOrcLookupStateRef *state, LLVMOrcLookupKind kind,
                                   LLVMOrcJITDylibRef library, LLVMOrcJITDylibLookupFlags flags,
                                   LLVMOrcCLookupSet wanted, size_t count) {
    (void)generator, (void)context, (void)state, (void)kind, (void)flags;
    for (size_t i = 0; i < count; i++) {
        any_function *address = find_import(LLVMOrcSymbolStringPoolEntryStr(wanted[i].Name));
        if (!address)
            continue;
        LLVMOrcRetainSymbolStringPoolEntry(wanted[i].Name);
        LLVMOrcCSymbolMapPair pair = {
            wanted[i].Name,
            {(uintptr_t)address,
             {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}};
        LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(&pair, 1);
        LLVMErrorRef error = LLVMOrcJITDylibDefine(library, unit);
        if (error) {
            LLVMOrcDisposeMaterializationUnit(unit);
            return error;
        }
    }
    return NULL;
}

/* ORC would print this. It holds the reason, which the error that a lookup returns does not. */
static void note_complaint(void *context, LLVMErrorRef error) {
    (void)context;
    char *message = LLVMGetErrorMessage(error);
    if (!*first_complaint)
        snprintf(first_complaint, sizeof first_complaint, "%s", message);
    LLVMDisposeErrorMessage(message);
}

static void unlock(void *mutex) {
    pthread_mutex_unlock(mutex);
}

/* Holds the lock until the session ends, however it ends. */
static void take_lock(struct llvm *llvm) {
    pthread_mutex_lock(&lock);
    arena_defer(llvm->arena, unlock, &lock);
}

static void start_jit(struct llvm *llvm) {
    llvm_check(llvm, LLVMOrcCreateLLJIT(&jit, NULL), "starting its JIT");
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), note_complaint,
                                            NULL);
}

static void add_spare(void) {
    spares = heap_alloc(1, sizeof *spares);
    if (!spares)
        fail_with(KILN_ERROR_MEMORY);
    char name[32];
    snprintf(name, sizeof name, "kernel %u", library_count++);
    spares->library =
        LLVMOrcExecutionSessionCreateBareJITDylib(LLVMOrcLLJITGetExecutionSession(jit), name);
    LLVMOrcJITDylibAddGenerator(
        spares->library, LLVMOrcCreateCustomCAPIDefinitionGenerator(define_imports, NULL, NULL));
}

struct loading {
    const void *object;
    size_t size;
    const char *symbol;
    struct cpu_code *code;
    cpu_entry *entry;
    LLVMErrorRef error;
};

static void note_entry(LLVMErrorRef error, LLVMOrcCSymbolMapPairs found, size_t count, void *data) {
    struct loading *loading = data;
    loading->error = error;
    if (!error && count == 1)
        loading->entry = (cpu_entry *)(uintptr_t)found[0].Sym.Address;
}

/* The JIT has no threads of its own, so it links, and answers, before the lookup returns. */
static void link_object(struct loading *loading, LLVMOrcJITDylibRef library) {
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(loading->object, loading->size, "kernel");
    loading->error = LLVMOrcLLJITAddObjectFile(jit, library, buffer);
    if (loading->error)
        return;
    LLVMOrcCJITDylibSearchOrderElement order = {library, LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
    LLVMOrcCLookupSetElement wanted = {LLVMOrcLLJITMangleAndIntern(jit, loading->symbol),
                                       LLVMOrcSymbolLookupFlagsRequiredSymbol};
    LLVMOrcExecutionSessionLookup(LLVMOrcLLJITGetExecutionSession(jit), LLVMOrcLookupKindStatic,
                                  &order, 1, &wanted, 1, note_entry, loading);
}

static void load(struct llvm *llvm, void *data) {
    struct loading *loading = data;
    take_lock(llvm);
    if (!jit)
        start_jit(llvm);
    if (!spares)
        add_spare();
    struct cpu_code *code = spares;
    *first_complaint = '\0';
    link_object(loading, code->library);
    if (loading->error) {
        LLVMConsumeError(LLVMOrcJITDylibClear(code->library));
        llvm_check(llvm, loading->error,
                   *first_complaint ? arena_format(llvm->arena, "linking (%s)", first_complaint)
                                    : "linking");
    }
    INVARIANT(loading->entry);
    spares = code->next_spare;
    loading->code = code;
}

kiln_status cpu_load(const void *object, size_t size, const char *symbol, struct cpu_code **code,
                     cpu_entry **entry) {
    struct loading loading = {.object = object, .size = size, .symbol = symbol};
    kiln_status status = llvm_run(load, &loading);
    *code = loading.code;
    *entry = loading.entry;
    return status;
}

void cpu_unload(struct cpu_code *code) {
    if (!code)
        return;
    forks_hold();
    pthread_mutex_lock(&lock);
    LLVMConsumeError(LLVMOrcJITDylibClear(code->library));
    code->next_spare = spares;
    spares = code;
    pthread_mutex_unlock(&lock);
    forks_allow();
}
