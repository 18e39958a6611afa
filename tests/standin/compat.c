// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Enough of IBVERBS_1.0 to tell whether a caller of the old version reaches the old code: its
 * device is another structure, which the current calls would misread.
 */
#include "tests/standin/standin.h"

struct old_device {
	const char *name;
};

struct old_device **old_get_device_list(int *count);
void old_free_device_list(struct old_device **list);
const char *old_get_device_name(struct old_device *device);

__asm__(".symver old_get_device_list, ibv_get_device_list@IBVERBS_1.0");
struct old_device **old_get_device_list(int *count)
{
	static struct old_device device = {"standin0 (1.0)"};
	static struct old_device *list[] = {&device, NULL};

	if (count)
		*count = 1;
	return list;
}

__asm__(".symver old_free_device_list, ibv_free_device_list@IBVERBS_1.0");
void old_free_device_list(struct old_device **list)
{
}

__asm__(".symver old_get_device_name, ibv_get_device_name@IBVERBS_1.0");
const char *old_get_device_name(struct old_device *device)
{
	return device->name;
}
