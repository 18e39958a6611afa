// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address handles. */
#include "libibverbs/objects.h"

struct object_table ahs = OBJECT_TABLE(struct object);

struct ah_path ah_path_of(const struct ibv_ah_attr *attr)
{
	struct ah_path path = {attr->port_num, attr->dlid, attr->sl, attr->is_global};

	if (attr->is_global) {
		path.sgid_index = attr->grh.sgid_index;
		path.hop_limit = attr->grh.hop_limit;
		path.traffic_class = attr->grh.traffic_class;
		gid_to_text(&attr->grh.dgid, path.dgid);
	}
	return path;
}

static struct ibv_ah *ah_created(struct call *call, struct ibv_pd *pd,
				 const struct ibv_ah_attr *attr, struct ibv_ah *ah)
{
	struct ev_ah_create event = {.res = call_pointer(call, ah)};

	event.pd_id = id_of(pd_of(pd));
	event.ah = ah_path_of(attr);
	event.on = HANDLE_OF(pd->context, ah);
	object_created(&ahs, object_new(&ahs, ah, event.on.dev_id), ah, EV_ah_create, &event);
	return ah;
}

WRAP(struct ibv_ah *, ibv_create_ah, "@@IBVERBS_1.1",
     (struct ibv_pd * pd, struct ibv_ah_attr *attr))
{
	TRACED_CALL(ibv_create_ah);

	return ah_created(&call, pd, attr, REAL(ibv_create_ah)(pd, attr));
}

/* A library linked with -Bsymbolic hides its inner ibv_create_ah, so the path is worked out again. */
static void ah_created_unseen(struct call *call, struct ibv_wc *wc, struct ibv_grh *grh,
			      uint8_t port_num, struct ibv_ah *ah)
{
	__typeof__(ibv_init_ah_from_wc) *init = UNWRAPPED(ibv_init_ah_from_wc, "IBVERBS_1.1");
	struct ibv_ah_attr attr = {};

	if (init)
		init(ah->context, port_num, wc, grh, &attr);
	ah_created(call, ah->pd, &attr, ah);
}

WRAP(struct ibv_ah *, ibv_create_ah_from_wc, "@@IBVERBS_1.1",
     (struct ibv_pd * pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port_num))
{
	TRACED_CALL(ibv_create_ah_from_wc);
	struct ibv_ah *ah;

	call_enclose(&call);
	ah = REAL(ibv_create_ah_from_wc)(pd, wc, grh, port_num);
	call_pointer(&call, ah);
	if (!ah)
		call_return(&call, known_id(&pds, pd), -1);
	else if (!object_find(&ahs, ah))
		ah_created_unseen(&call, wc, grh, port_num, ah);
	return ah;
}

WRAP_DESTROY(ibv_destroy_ah, "@@IBVERBS_1.1", struct ibv_ah, ahs, ah_destroy)
