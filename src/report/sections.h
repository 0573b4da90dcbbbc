/* Each adds its sections, findings and headline figures, or nothing if its facts are NULL. */
#ifndef RASFP_REPORT_SECTIONS_H
#define RASFP_REPORT_SECTIONS_H

#include "report/page.h"

/* Log text is cut to this many columns in a table, and to this many in a sentence. */
#define TEXT_IN_TABLE 140
#define TEXT_IN_SENTENCE 80

void report_incidents(Page *page, Facts *events);
void report_prediction(Page *page, Facts *predictor);
void report_kinds(Page *page, Facts *events);
void report_telemetry(Page *page, Facts *telemetry, Facts *detector);
void report_space(Page *page, Facts *space);
void report_checks(Page *page, Facts *events);

#endif
