/* A report's page: headline figures, findings, then sections. Formats are those of markup.h. */
#ifndef RASFP_REPORT_PAGE_H
#define RASFP_REPORT_PAGE_H

#include "report/facts.h"
#include "report/markup.h"

extern const char STYLE_SHEET[];

typedef struct Page {
    StringInfo sources;
    StringInfo headlines;
    StringInfo findings;
    StringInfo body;
    const char *section; /* the id of the open one, or NULL */
    const char *heading;
} Page;

typedef enum Tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_WARNING,
} Tone;

Page *page_create(void);
StringInfo page_finish(Page *page, const char *title, const char *note);

void page_source(Page *page, const char *role, const char *name, const char *detail);
void page_headline(Page *page, const char *label, const char *figure, const char *detail);

/* Closes the section before it. Findings link to the open section. */
void page_section(Page *page, const char *id, const char *heading);
void page_finding(Page *page, Tone tone, const char *format, ...) pg_attribute_printf(3, 4);

#define MAX_TABLE_COLUMNS 8

/* Styles, which add up: "n" is a number, "t" is never wrapped, and "x" is for wide screens. */
typedef struct TableColumn {
    const char *heading;
    const char *style;
} TableColumn;

typedef struct Table {
    StringInfo out;
    TableColumn columns[MAX_TABLE_COLUMNS + 1]; /* ends with a NULL heading */
    int next;
} Table;

void put_table_head(Table *table);
void put_table_end(Table *table);

/* Each call starts the next cell, and "put" may add to it. */
void cell(Table *table, const char *format, ...) pg_attribute_printf(2, 3);

/* A figure, and a bar for a share from 0 to 1. "low" and "high" are an interval, or NaN. */
void cell_meter(Table *table, const char *figure, const char *series, double share, double low,
                double high);

#endif
