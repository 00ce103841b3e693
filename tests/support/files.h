/* For tests that work with files. */
#pragma once

#include "support/test.h"

/* Makes a temporary folder the working one. It goes, with all that it holds, when the program ends.
 */
bool enter_temporary_folder(void);

void write_text(const char *path, const char *text);
