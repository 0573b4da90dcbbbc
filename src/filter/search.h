/* The search for the filter that saves most and loses neither accuracy. */
#ifndef RASFP_FILTER_SEARCH_H
#define RASFP_FILTER_SEARCH_H

#include "filter/experiment.h"

typedef struct Search {
    const Experiment *experiment;
    const FilterSettings *settings; /* all but the methods and ratios */
    Classifier classifier;
    double max_loss; /* of either accuracy */
    Period judged;   /* filters and classifiers are fitted on what precedes it */
    Sites sites;     /* of that period */
    double raw_f_measure;
} Search;

/* The filter that keeps everything, if no other will do. */
Filter *search_filter(const Search *search);

#endif
