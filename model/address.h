/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The CM's addresses, as events have them: "192.0.2.1:7174", "[2001:db8::1]:7174", or empty. */
#ifndef MODEL_ADDRESS_H
#define MODEL_ADDRESS_H

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* ":7174", or the empty string at the address's end. */
static inline const char *address_port(const char *address)
{
	return strrchr(address, ':') ?: strchr(address, '\0');
}

static inline bool address_has_port(const char *address)
{
	return *address_port(address) && strcmp(address_port(address), ":0") != 0;
}

static inline bool address_is_wildcard(const char *address)
{
	return g_str_has_prefix(address, "0.0.0.0:") || g_str_has_prefix(address, "[::]:");
}

#endif
