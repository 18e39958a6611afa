// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A management request that came back unanswered. */
#include "diagnose/kind.h"

static const char *class_name(uint8_t class)
{
	static const char *const names[] = {
		[1] = "subnet management",
		[3] = "subnet administration",
		[4] = "performance",
		[5] = "baseboard management",
		[6] = "device management",
		[7] = "communication management",
		[8] = "SNMP",
		[0x21] = "congestion control",
		[0x81] = "directed-route subnet management",
	};

	if ((class >= 0x09 && class <= 0x0f) || (class >= 0x30 && class <= 0x4f))
		return "vendor";
	return (class < COUNT_OF(names) ? names[class] : NULL) ?: "application";
}

void mad_timeout_exchange(void *context, const struct mad_exchange *exchange)
{
	const struct umad_header *mad = exchange->request;
	struct proc *proc = exchange->agent->object.owner;
	struct diagnosis *d = context;
	const char *to = mad->grh_present ? say(d, "GID %s", mad->gid) : say(d, "LID %u", mad->lid);
	struct deed ask = DEED(ASK, mad->mgmt_class << 16 | mad->attr_id, to);
	struct draft *draft;

	if (exchange->response) {
		forgive(d, proc, ask);
		return;
	}
	draft = draft_open(d, "mad-timeout", SEVERITY_ERROR, proc, exchange->ended,
			   exchange->caller, say(d, "%" PRIx64, ask.number));
	await_success(d, proc, ask, SEVERITY_WARNING, "The same question was answered later.");
	if (!draft)
		return;
	summary(draft, "a %s of class 0x%02x (%s), attribute 0x%04x, to %s got no answer",
		mad->method == 1   ? "Get"
		: mad->method == 2 ? "Set"
				   : say(d, "method 0x%02x", mad->method),
		mad->mgmt_class, class_name(mad->mgmt_class), mad->attr_id, to);
	evidence(draft, "It came back with status %u, %s.", exchange->status,
		 say_errno(d, exchange->status));
	if (exchange->sent)
		evidence(draft,
			 "It was sent at %s to QP %u, with TID 0x%" PRIx64 ", a timeout of %u ms "
			 "and %u retries, and waited %s.",
			 say_site(d, proc, exchange->caller), mad->qpn, mad->tid, mad->timeout_ms,
			 mad->retires, text_duration(elapsed(exchange->sent, exchange->ended)).s);
	advice(draft,
	       "Check the destination, and that an agent there is registered for this class, "
	       "version and method. A wrong key is also met with silence.");
}
