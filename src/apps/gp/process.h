/* What fitting shares with the likelihood. */
#ifndef TW_APPS_GP_PROCESS_H
#define TW_APPS_GP_PROCESS_H

#include "tilewave_gp.h"

tw_status tw_gp_check(const tw_gp_sites *sites, const tw_gp_model *model, const tw_gp_options *options,
                      tw_error *error);

/* Sets `loglik` from the other members. */
void tw_gp_total(tw_gp_likelihood *likelihood);

/* Notes whatever makes a likelihood doubtful. */
void tw_gp_warn(const tw_gp_model *model, const tw_gp_likelihood *likelihood, const tw_notes *notes);

#endif
