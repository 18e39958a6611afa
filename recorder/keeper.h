/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The keeper is a process that owns the run's LTTng session from start to clean-up. It ends the
 * session when its socket to the recorder closes, so it does so even if the recorder is killed.
 */
#ifndef RECORDER_KEEPER_H
#define RECORDER_KEEPER_H

#include "recorder/session.h"

struct keeper {
	int socket;
	/* LTTNG_HOME for the traced processes, or NULL. */
	char *home;
};

/* `lane` is the recorder's own folder, whose last packet may be torn if the recorder is killed. */
bool keeper_start(struct keeper *keeper, const struct session *session, const char *lane,
		  GError **error);
/* The error says why some of LTTng's events may be missing. */
bool keeper_finish(struct keeper *keeper, uint64_t *discarded, GError **error);

#endif
