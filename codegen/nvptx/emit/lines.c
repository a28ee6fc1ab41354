/* Line information, so that a profiler can show the user's source beside the machine code. */
#include "base/map.h"
#include "codegen/nvptx/emit/lower.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

struct line_table {
    LLVMDIBuilderRef builder;
    LLVMMetadataRef kernel;
    struct map scopes; /* by file */
};

/* A string in PTX has no way to hold a double quote. */
static LLVMMetadataRef file_named(struct arena *arena, LLVMDIBuilderRef builder, const char *path) {
    char *name = arena_string(arena, path);
    for (char *quote = name; (quote = strchr(quote, '"'));)
        *quote = '_';
    return LLVMDIBuilderCreateFile(builder, name, strlen(name), "", 0);
}

static void dispose_builder(void *builder) {
    LLVMDisposeDIBuilder(builder);
}

void lines_start(struct lowering *l) {
    struct llvm *llvm = l->llvm;
    const struct ir_function *function = l->gpu->function;
    const char *name = l->gpu->job->symbol;
    if (!l->gpu->job->options.line_info)
        return;
    LLVMDIBuilderRef builder = LLVMCreateDIBuilder(llvm->module);
    llvm_defer(llvm, dispose_builder, builder);
    LLVMMetadataRef file =
        file_named(llvm->arena, builder, function->location.file ? function->location.file : name);
    LLVMDIBuilderCreateCompileUnit(builder, LLVMDWARFSourceLanguageC, file, "kiln", strlen("kiln"),
                                   true, "", 0, 0, "", 0, LLVMDWARFEmissionLineTablesOnly, 0, false,
                                   false, "", 0, "", 0);
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(builder, file, NULL, 0, LLVMDIFlagZero);
    unsigned line = (unsigned)function->location.line;
    l->lines = NEW(llvm->arena, struct line_table);
    l->lines->builder = builder;
    l->lines->kernel =
        LLVMDIBuilderCreateFunction(builder, file, name, strlen(name), name, strlen(name), file,
                                    line, type, false, true, line, LLVMDIFlagZero, true);
    LLVMSetSubprogram(l->function, l->lines->kernel);
    const char *flag = "Debug Info Version";
    LLVMAddModuleFlag(llvm->module, LLVMModuleFlagBehaviorWarning, flag, strlen(flag),
                      LLVMValueAsMetadata(llvm_i32(llvm, LLVMDebugMetadataVersion())));
}

void lines_note(struct lowering *l, const struct ir_op *op) {
    struct line_table *lines = l->lines;
    if (!lines || !op->location.file)
        return;
    const char *path = op->location.file;
    void **scope = map_slot(l->llvm->arena, &lines->scopes, path, strlen(path));
    if (!*scope)
        *scope = LLVMDIBuilderCreateLexicalBlockFile(
            lines->builder, lines->kernel, file_named(l->llvm->arena, lines->builder, path), 0);
    LLVMSetCurrentDebugLocation2(
        l->llvm->builder,
        LLVMDIBuilderCreateDebugLocation(l->llvm->context, (unsigned)op->location.line,
                                         (unsigned)op->location.column, *scope, NULL));
}

void lines_finish(struct lowering *l) {
    if (l->lines)
        LLVMDIBuilderFinalize(l->lines->builder);
}
