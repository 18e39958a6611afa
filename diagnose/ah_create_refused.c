// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An address handle for an address that the port cannot use. */
#include "diagnose/path.h"

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_ah_create *ah = failure->event->data;
	const struct device *device;
	struct reason reason;
	struct draft *draft;

	if (failure->event->id != EV_ah_create)
		return false;
	device = proc_device(failure->proc, ah->on.dev_id);
	reason = judge_path(d, device, &ah->ah, failure->error);
	if (!reason.text)
		return false;
	draft = draft_failure(d, "ah-create-refused", failure, reason.variant);
	await_success(d, failure->proc, DEED(CALL, failure->result->call), SEVERITY_NOTE,
		      "A later one succeeded.");
	if (!draft)
		return true;
	summary(draft, "%s: %s", say_failure(d, failure), reason.text);
	evidence(draft, "The address handle was for %s, on port %u.", say_path(d, &ah->ah),
		 ah->ah.ah_port_num);
	tell_reason(d, draft, device, &reason);
	return true;
}

const struct kind kind_ah_create_refused = {.failure = failure};
