/* The table of heads, and finding one by name. */
#include "model/heads/head.h"

#include "common/base/options.h"

const sg_head *const sg_heads[] = {
    &sg_head_regression, &sg_head_binary,   &sg_head_multiclass, &sg_head_svm,          &sg_head_proportion,
    &sg_head_absolute,   &sg_head_quantile, &sg_head_huber,      &sg_head_pseudo_huber, &sg_head_poisson,
    &sg_head_gamma,      &sg_head_tweedie,  &sg_head_ranking,    &sg_head_custom,       NULL,
};

double sg_link_to_zero(double mean)
{
    (void)mean;
    return 0;
}

bool sg_flat_everywhere(float gradient, const sg_params *params)
{
    (void)gradient, (void)params;
    return true;
}

sg_status sg_head_find(const char *name, const sg_head **out, sg_error *err)
{
    sg_suggestion nearest = {.typed = name};
    char known[256] = "";
    for (const sg_head *const *head = sg_heads; *head; head++) {
        *out = *head;
        if (strcmp(name, (*head)->name) == 0 || sg_words_contain((*head)->aliases, name))
            return SG_OK;
        sg_suggestion_offer(&nearest, (*head)->name);
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", *known ? ", " : "",
                 (*head)->name);
    }
    if (nearest.best)
        return sg_fail(err, SG_EUSAGE, "unknown head '%s'; did you mean %s?", name, nearest.best);
    return sg_fail(err, SG_EUSAGE, "unknown head '%s'; the heads are %s", name, known);
}
