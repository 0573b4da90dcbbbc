/* The kinds of event that a model counts apart. */
#ifndef RASFP_PREDICT_VOCABULARY_H
#define RASFP_PREDICT_VOCABULARY_H

#include "events/mined_kinds.h"
#include "predict/task.h"

typedef struct Vocabulary {
    Patterns *patterns;
    Dictionary *words;
    int signs; /* the first words are kinds that incidents followed more often than others */
} Vocabulary;

/*
 * Chooses from a period's rows alone. A word is a mined kind's name, or a pair's name, which stands
 * for all kinds of that component and category that have no word of their own.
 */
Vocabulary choose_kinds(const Task *task, Period period);

/* The most frequent pairs among a period's rows that are not failures. */
Dictionary *choose_pairs(const Task *task, Period period);

/* For each of a log's kinds, the number of the word that stands for it, or -1. */
int *vocabulary_words(const Vocabulary *vocabulary, const EventLog *log);

Vocabulary empty_vocabulary(void);
void vocabulary_transfer(Codec *codec, Vocabulary *vocabulary);

#endif
