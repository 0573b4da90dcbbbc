/* The larger drawings, each from the facts of the SQL function of its name. */
#ifndef RASFP_REPORT_DRAWINGS_H
#define RASFP_REPORT_DRAWINGS_H

#include "report/facts.h"
#include "report/markup.h"

/* "place" names a cell and "counted" what colours it, both in the singular. */
void draw_map(StringInfo out, Facts *facts, const char *place, const char *counted);

void draw_trace(StringInfo out, Facts *facts);
void draw_network(StringInfo out, Facts *network);

#endif
