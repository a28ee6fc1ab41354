/* Writing JSON into a text. Whatever bytes a name holds, it stays a valid string. */
#ifndef HOOKS_JSON_H
#define HOOKS_JSON_H

#include "base/text.h"

void json_add_string(struct text *text, const char *string);
/* One that is not finite is the string "nan", "inf" or "-inf". */
void json_add_double(struct text *text, double value);
/* A value as a case file spells it. False, with null written, for one that is no constant. */
bool json_add_constant(struct text *text, const kiln_arg *value);
void json_add_config(struct text *text, const kiln_config *config);
void json_add_integers(struct text *text, const int64_t *integers, int count);

#endif
