/*
 * Charts that fill any width while their text keeps its size: x is in per cent, and y in pixels.
 * Between plot_open and plot_close, draw with plot_x and plot_y.
 */
#ifndef RASFP_REPORT_PLOT_H
#define RASFP_REPORT_PLOT_H

#include "report/facts.h"
#include "report/markup.h"

#define SERIES_COLOURS 6

typedef enum Scale {
    SCALE_READING,
    SCALE_COUNT,
    SCALE_TIME,
    SCALE_DURATION,
} Scale;

typedef struct Axis {
    Scale scale;
    double low, high;
    const char *label;
} Axis;

typedef struct Plot {
    StringInfo out;
    Axis x, y;
    int height;
} Plot;

/* Widens the y axis to round numbers, and draws both. */
void plot_open(Plot *plot);
void plot_close(const Plot *plot);

double plot_x(const Plot *plot, double x);
double plot_y(const Plot *plot, double y);

/* A path takes no percentages, so it goes in a layer that is stretched. "steps" is its data. */
void plot_path(const Plot *plot, const char *style, StringInfo steps);
void plot_step(const Plot *plot, StringInfo steps, const char *command, double x, double y);

/* A whole chart from "width" and "bars": [start, series, count], in order. The y axis counts. */
void plot_bars(Plot *plot, Facts *histogram);

/* The same for rasfp._report_timeline. "what" is counted. */
void plot_timeline(StringInfo out, Facts *timeline, const char *what, int height);

/* A swatch and its name. */
void put_key(StringInfo out, const char *style, const char *name);

const char *series_style(double series);

#endif
