/* The identity of this build's compiler: a hash, in hex, of the sources in base/ and codegen/ and
 * of LLVM's version. It is part of every cache key, and the two libraries must agree on it. The
 * build generates the definition. */
#ifndef BASE_BUILD_ID_H
#define BASE_BUILD_ID_H

extern const char build_id[];

#endif
