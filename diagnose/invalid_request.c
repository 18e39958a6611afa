// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A send request that no QP of its type can carry out. Providers refuse it, or let it fail. */
#include "diagnose/kind.h"

#define ATOMIC_BYTES 8

static bool is_atomic(const struct request *request)
{
	return request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool fetches(const struct request *request)
{
	return request->opcode == IBV_WR_RDMA_READ || is_atomic(request);
}

static const struct qp *qp_of(const struct request *request)
{
	return OBJECT_AS(qp, request->queue->object);
}

static struct misfit judge_opcode(const struct request *request)
{
	bool writes = request->opcode == IBV_WR_RDMA_WRITE ||
		      request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	uint8_t type = qp_of(request)->init.qp_type;

	if (type == IBV_QPT_UD && (writes || fetches(request)))
		return (struct misfit){"UD", "a UD QP can only send",
				       "Use an RC QP for one-sided operations."};
	if (type == IBV_QPT_UC && fetches(request))
		return (struct misfit){"UC", "a UC QP can only send and write",
				       "Use an RC QP for reads and atomics."};
	return (struct misfit){};
}

static struct misfit judge_inline(const struct request *request)
{
	if (!fetches(request) || !(request->send_flags & IBV_SEND_INLINE))
		return (struct misfit){};
	return (struct misfit){"inline fetch",
			       "it has IBV_SEND_INLINE, which is only for sends and writes",
			       "Clear IBV_SEND_INLINE: what a read or an atomic fetches needs "
			       "registered memory."};
}

static struct misfit judge_length(struct diagnosis *d, const struct request *request)
{
	unsigned int mtu = datagram_mtu(qp_of(request));

	if (is_atomic(request) && request->bytes != ATOMIC_BYTES)
		return (struct misfit){"atomic length",
				       say(d, "it has %s, and an atomic takes exactly 8",
					   say_bytes(d, request->bytes)),
				       "Give it one SGE of 8 bytes."};
	if (mtu && request->bytes > mtu && opcode_consumes_receive(request->opcode))
		return (struct misfit){"MTU",
				       say(d, "it has %s, and a datagram holds one MTU, here %s",
					   say_bytes(d, request->bytes), say_bytes(d, mtu)),
				       "Split the message, or use a connected QP. On Ethernet, a "
				       "larger interface MTU raises the limit, up to 4,096."};
	return (struct misfit){};
}

unsigned int datagram_mtu(const struct qp *qp)
{
	const struct ev_port *port = device_port(qp->object.device, qp->attr.port_num);

	return qp->init.qp_type == IBV_QPT_UD && port ? mtu_bytes(port->active_mtu) : 0;
}

struct misfit request_misfit(struct diagnosis *d, const struct request *request)
{
	struct misfit misfit = judge_opcode(request);

	if (!misfit.text && is_atomic(request) && request->remote_addr % ATOMIC_BYTES)
		misfit = (struct misfit){
			"alignment",
			say(d, "it addresses 0x%" PRIx64 ", which is not aligned to 8 bytes",
			    request->remote_addr),
			"Give an atomic operation a remote address that is a multiple of 8."};
	if (!misfit.text)
		misfit = judge_length(d, request);
	return misfit.text ? misfit : judge_inline(request);
}

/* Some providers put up with a stray flag or a long SGE, so those need a status that fits. */
static struct misfit judge(struct diagnosis *d, const struct request *request, int status)
{
	struct misfit misfit = judge_opcode(request);

	if (!misfit.text && status == IBV_WC_LOC_LEN_ERR)
		misfit = judge_length(d, request);
	if (!misfit.text && status != IBV_WC_WR_FLUSH_ERR)
		misfit = judge_inline(request);
	return misfit;
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	int status = incident->status;

	if (status == IBV_WC_WR_FLUSH_ERR
		    ? incident_was_asked_for(incident)
		    : status != IBV_WC_LOC_QP_OP_ERR && status != IBV_WC_LOC_PROT_ERR &&
			      status != IBV_WC_LOC_LEN_ERR)
		return false;
	for_each_suspect(request, incident) {
		struct misfit misfit =
			request->queue->is_send ? judge(d, request, status) : (struct misfit){};
		struct draft *draft;

		if (!misfit.text)
			continue;
		draft = draft_incident(d, "invalid-request", incident, request, misfit.variant);
		if (!draft)
			return true;
		summary(draft, "%s failed: %s", say_request(d, request), misfit.text);
		advice(draft, "%s", misfit.advice);
		return true;
	}
	return false;
}

const struct kind kind_invalid_request = {.explain = explain};
