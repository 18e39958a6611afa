// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "events/metadata.h"

#include <sys/param.h>

bool metadata_next(struct metadata_walk *walk)
{
	struct metadata_packet packet;

	if (walk->end + sizeof(packet) > walk->size)
		return false;
	memcpy(&packet, walk->file + walk->end, sizeof(packet));
	if (packet.magic != METADATA_MAGIC || packet.content_bits / 8 < sizeof(packet) ||
	    packet.content_bits > packet.packet_bits)
		return false;
	walk->at = walk->end + sizeof(packet);
	walk->length = MIN(packet.content_bits / 8 - sizeof(packet), walk->size - walk->at);
	walk->end += packet.packet_bits / 8;
	return true;
}
