// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Linked as a program from the time of IBVERBS_1.0 is. Prints the first device's name. */
#include <stdio.h>

void **old_get_device_list(int *count);
const char *old_get_device_name(void *device);
__asm__(".symver old_get_device_list, ibv_get_device_list@IBVERBS_1.0");
__asm__(".symver old_get_device_name, ibv_get_device_name@IBVERBS_1.0");

int main(void)
{
	return puts(old_get_device_name(old_get_device_list(NULL)[0])) < 0;
}
