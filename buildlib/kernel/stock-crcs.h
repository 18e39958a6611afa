/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * An export's CRC covers every type definition that genksyms can reach from it. A trace header
 * brings in definitions of types that were opaque before, which changes CRCs although no layout
 * has changed, and a stock driver then refuses to load. So hide the header from genksyms alone.
 */
#ifdef __GENKSYMS__
#define _TRACE_IB_UVERBS_H
#endif
