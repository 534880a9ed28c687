/* Which terms of a rate `implicit` and `adi` leave explicit. */
#ifndef TW_SCHEME_TIME_IMPLICIT_H
#define TW_SCHEME_TIME_IMPLICIT_H

#include "scheme/time/time.h"

/* The variable's rate, as a term, without the derivatives that the method takes implicitly; a constant 0 if nothing is
 * left. Decay terms are still in it, because the method takes them implicitly by linearising: see tw_decay_rate. */
const tw_node *tw_explicit_part(tw_lowering *l, const tw_variable *variable);

/* The term k >= 0 for which the method takes -k u implicitly; a constant 0 if there is no decay. It is the negative
 * part of the explicit part's derivative by the variable at the same point. So the Jacobian of what really stays
 * explicit is that of tw_explicit_part, with k added to its diagonal. */
const tw_node *tw_decay_rate(tw_lowering *l, const tw_variable *variable);

#endif
