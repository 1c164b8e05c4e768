/* Widens the stretch of a line whose source is not at hand, as far as the line table and the code allow. */
#pragma once

#include "resolve/dwarf/landmarks.h"

/* `landmarks` are those of the line alone. Returns whether `stretch` has changed. */
bool stretch_guess(const struct landmarks *landmarks, struct stretch *stretch);
