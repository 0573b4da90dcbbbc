#include "postgres.h"

#include <float.h>
#include <libsvm/svm.h>
#include <math.h>

#include "miscadmin.h"

#include "learn/metrics.h"
#include "learn/one_class.h"

/* libsvm sees evenly spaced quantiles: enough for this many to be rejected. */
#define REJECTED 20
#define MIN_QUANTILES 4000

/*
 * The decision function, whose weights sum to 1, can be flatter than libsvm is precise, and then
 * rounding decides for common values. So it is lifted until about nu of the values are rejected.
 */
#define TOLERANCE 1e-6
#define FIRST_LIFT 1e-8
#define MAX_LIFTS 16
#define MAX_EXCESS 1.1

/* In widths of the kernel. */
#define SEARCH_STEP 0.02
#define REACH 5

#define BISECTIONS 30
#define MAX_ENDS 512

/* In standard deviations from the mean. */
typedef struct Decision {
    double gamma;
    double offset;
    int count;
    double *vectors; /* ascending */
    double *weights;
} Decision;

static void say_nothing(const char *message)
{
}

/* libsvm allocates with malloc, so nothing may raise an error while it holds memory. */
static Decision solve(const double *sorted, int64 count, double mean, double spread, double nu,
                      double gamma)
{
    int size = (int)Min(count, Max(MIN_QUANTILES, (int64)(REJECTED / nu)));
    struct svm_node *nodes = palloc(2 * sizeof(struct svm_node) * size);
    struct svm_problem problem = {size, palloc0(size * sizeof(double)),
                                  palloc(size * sizeof(struct svm_node *))};
    struct svm_parameter parameters = {.svm_type = ONE_CLASS,
                                       .kernel_type = RBF,
                                       .gamma = gamma,
                                       .nu = nu,
                                       .cache_size = 20,
                                       .eps = TOLERANCE * nu * size,
                                       .shrinking = 1};
    Decision decision = {.gamma = gamma, .vectors = palloc(size * sizeof(double))};

    for (int i = 0; i < size; i++) {
        double value = sorted[(int64)((i + 0.5) * (double)count / size)];
        problem.x[i] = nodes + (Size)2 * i;
        problem.x[i][0] = (struct svm_node){1, (value - mean) / spread};
        problem.x[i][1] = (struct svm_node){-1, 0};
    }
    svm_set_print_string_function(say_nothing);

    struct svm_model *model = svm_train(&problem, &parameters);
    decision.count = model->l;
    decision.offset = -model->rho[0] / (nu * size);
    decision.weights = problem.y;
    for (int i = 0; i < model->l; i++) {
        decision.vectors[i] = model->SV[i][0].value;
        decision.weights[i] = model->sv_coef[0][i] / (nu * size);
    }
    svm_free_and_destroy_model(&model);
    pfree(nodes);
    pfree(problem.x);
    return decision;
}

static bool accepts(const Decision *decision, double value)
{
    double sum = decision->offset;

    for (int i = 0; i < decision->count; i++) {
        double apart = value - decision->vectors[i];
        sum += decision->weights[i] * exp(-decision->gamma * apart * apart);
    }
    return sum >= 0;
}

static double edge_between(const Decision *decision, double accepted, double rejected)
{
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (accepted + rejected) / 2;
        *(accepts(decision, middle) ? &accepted : &rejected) = middle;
    }
    return rejected;
}

/* Walks up the line, and stops at each support vector, since a range may hold little else. */
static int find_edges(const Decision *decision, double *edges)
{
    double width = 1 / sqrt(decision->gamma), reach = REACH * width;
    double at = decision->vectors[0] - reach, end = decision->vectors[decision->count - 1] + reach;
    int ends = 0;

    for (int ahead = 0; at < end && ends < MAX_ENDS;) {
        double next = at + SEARCH_STEP * width;

        CHECK_FOR_INTERRUPTS();
        if (ahead > 0 && ahead < decision->count && at > decision->vectors[ahead - 1] + reach)
            next = Max(next, decision->vectors[ahead] - reach);
        if (ahead < decision->count && decision->vectors[ahead] <= next)
            next = decision->vectors[ahead++];

        bool was_inside = ends % 2 == 1;
        if (accepts(decision, next) != was_inside)
            edges[ends++] =
                was_inside ? edge_between(decision, at, next) : edge_between(decision, next, at);
        at = next;
    }
    if (ends % 2 == 1)
        edges[ends++] = end;
    return ends;
}

static int64 count_rejected(const OneClass *model, const double *sorted, int64 count)
{
    int64 rejected = 0;

    for (int64 i = 0, end = 0; i < count; i++) {
        while (end < model->ends && model->edges[end] < sorted[i])
            end++;
        rejected += end % 2 == 0;
    }
    return rejected;
}

OneClass one_class_fit(double *values, int64 count, double nu, double gamma)
{
    OneClass model = {.spread = 1};
    double edges[MAX_ENDS], mean = 0, squares = 0;

    if (count == 0)
        return model;
    sort_doubles(values, count);
    for (int64 i = 0; i < count; i++) {
        double before = values[i] - mean;
        mean += before / (double)(i + 1);
        squares += before * (values[i] - mean);
    }
    model.spread = squares > 0 ? sqrt(squares / (double)count) : Max(fabs(mean), 1) / 100;
    model.spread = Max(model.spread, DBL_MIN);

    Decision decision = solve(values, count, mean, model.spread, nu, gamma);
    model.edges = edges;
    for (int lifts = 0; lifts < MAX_LIFTS; lifts++) {
        model.ends = find_edges(&decision, edges);
        for (int i = 0; i < model.ends; i++)
            edges[i] = mean + model.spread * edges[i];
        if ((double)count_rejected(&model, values, count) <= MAX_EXCESS * nu * (double)count)
            break;
        decision.offset += FIRST_LIFT * pow(3, lifts);
    }
    model.edges = memcpy(palloc(model.ends * sizeof(double)), edges, model.ends * sizeof(double));
    pfree(decision.vectors);
    pfree(decision.weights);
    return model;
}

double one_class_distance(const OneClass *model, double value)
{
    double nearest = DBL_MAX;
    bool inside = model->ends == 0;

    for (int i = 0; i < model->ends; i += 2) {
        double low = model->edges[i], high = model->edges[i + 1];
        inside |= value >= low && value <= high;
        nearest = Min(nearest, Min(fabs(value - low), fabs(value - high)));
    }
    return (inside ? -nearest : nearest) / model->spread;
}

void one_class_transfer(Codec *codec, OneClass *model)
{
    codec_double(codec, &model->spread, DBL_MIN, DBL_MAX);
    codec_int(codec, &model->ends, 0, MAX_ENDS);
    codec_require(codec, model->ends % 2 == 0, "a range has one end");
    model->edges = codec_array(codec, model->edges, model->ends, sizeof(double));
    for (int i = 0; i < model->ends; i++)
        codec_double(codec, &model->edges[i], -DBL_MAX, DBL_MAX);
}
