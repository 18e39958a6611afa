// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose/path.h"

#define MAX_GIDS_SHOWN 8

static bool is_ipv4(const char *gid)
{
	return g_str_has_prefix(gid, "::ffff:");
}

struct reason judge_path(struct diagnosis *d, const struct device *device,
			 const struct ah_path *path, int error)
{
	const struct ev_port *port = device_port(device, path->ah_port_num);
	const struct ev_gid *gid =
		port ? device_gid(device, path->ah_port_num, path->sgid_index) : NULL;

	if (!port && device && device->ports->len)
		return (struct reason){
			"ah port",
			say(d, "ah_attr.port_num is %u, and %s has no such port", path->ah_port_num,
			    say_device(device)),
			"Set ah_attr.port_num to the QP's port. Ports count from 1."};
	if (port && port->link_layer == IBV_LINK_LAYER_ETHERNET && !path->is_global)
		return (struct reason){
			"is_global",
			say(d,
			    "ah_attr.is_global is 0, but port %u of %s is Ethernet, "
			    "where every address is a GID",
			    port->port_num, say_device(device)),
			"Set is_global to 1, grh.dgid to the peer's GID, grh.sgid_index "
			"to a usable GID, and grh.hop_limit above 0.",
			true};
	if (!port || !path->is_global)
		return (struct reason){};
	if (!gid)
		return (struct reason){
			"sgid_index",
			say(d, "grh.sgid_index %u is an empty entry of port %u's GID table",
			    path->sgid_index, port->port_num),
			"Set grh.sgid_index to a usable GID.", true};
	if (!*path->dgid || !strcmp(path->dgid, "::"))
		return (struct reason){
			"no dgid", "grh.dgid is all zeros",
			"Set grh.dgid to the peer's GID, from a usable entry of its table.", true};
	if (port->link_layer == IBV_LINK_LAYER_ETHERNET && is_ipv4(gid->gid) != is_ipv4(path->dgid))
		return (struct reason){
			"family",
			say(d,
			    "grh.dgid %s cannot be reached from grh.sgid_index %u (%s), "
			    "which is of the other IP family",
			    path->dgid, path->sgid_index, gid->gid),
			"Use GIDs of one IP family at both ends.", true};
	if (error == ETIMEDOUT || error == ENETUNREACH || error == EHOSTUNREACH)
		return (struct reason){
			"route",
			say(d,
			    "grh.dgid %s cannot be reached from grh.sgid_index %u (%s): "
			    "there is no route, or no neighbour answers",
			    path->dgid, path->sgid_index, gid->gid),
			"Choose the GIDs at both ends so that one can ping the other.", true};
	return (struct reason){};
}

void tell_reason(struct diagnosis *d, struct draft *draft, const struct device *device,
		 const struct reason *reason)
{
	const char *list = NULL;

	for (unsigned int i = 0; reason->about_gids && i < MIN(device->gids->len, MAX_GIDS_SHOWN);
	     i++) {
		const struct ev_gid *gid = &g_array_index(device->gids, struct ev_gid, i);

		list = say_list(d, list,
				say(d, "index %u is %s (%s%s%s)", gid->gid_index, gid->gid,
				    text_enum(NAMES_gid_type, gid->gid_type).s,
				    *gid->netdev ? " on " : "", gid->netdev));
	}
	if (reason->about_gids)
		evidence(draft, "Usable GIDs of %s: %s.", say_device(device),
			 list ?: "none; give its interface an IP address");
	advice(draft, "%s", reason->advice);
}
