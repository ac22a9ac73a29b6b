/* A model's member "validation" as text. It may come from any file, so it may lack anything. */
#include "common/base/log.h"
#include "model/explain/report.h"

static void put_name(const char *name, int width, sg_buf *out)
{
    sg_buf_printable(out, sg_bytes_of_text(name));
    sg_buf_printf(out, "%*s", SG_MAX(width - (int)strlen(name), 0), "");
}

/* In quotes, so that it stays one word if the line is pasted into a command. */
static void put_shell_word(const char *text, sg_buf *out)
{
    sg_buf_printf(out, "'");
    for (size_t size; text && *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, "'");
        sg_buf_printable(out, (sg_bytes){(const uint8_t *)text, size});
        sg_buf_printf(out, "%s", text[size] ? "'\\''" : "");
    }
    sg_buf_printf(out, "'");
}

static void put_tuning(json_t *validation, sg_buf *out)
{
    const char *name;
    json_t *value;
    sg_buf_printf(out, "chosen in %zu trials:", json_array_size(json_object_get(validation, "trials")));
    json_object_foreach (json_object_get(validation, "chosen"), name, value) {
        for (size_t i = 0; i < SG_MAX(json_array_size(value), 1); i++) {
            sg_buf_printf(out, " --");
            put_name(name, (int)strlen(name) + 1, out);
            if (json_is_array(value)) /* Of columns' names. */
                put_shell_word(json_string_value(json_array_get(value, i)), out);
            else
                sg_put_report_value(value, 1, out);
        }
    }
    sg_buf_printf(out, "\nexpected ");
    put_name(sg_json_text(validation, "metric"), 0, out);
    sg_buf_printf(out, " on new data: about %#.4g, from ",
                  sg_json_real(json_object_get(validation, "expected")));
    const char *set = sg_json_text(validation, "set");
    sg_buf_printf(out, "%s", *set ? "the set " : "held-out rows");
    put_name(set, 0, out);
    sg_buf_printf(out, "\n");
}

static void put_folds(json_t *validation, sg_buf *out)
{
    const char *name;
    json_t *metrics = json_object_get(validation, "metrics"), *metric;
    int width = (int)strlen("metric");
    json_object_foreach (metrics, name, metric)
        width = SG_MAX(width, (int)SG_MIN(strlen(name), 60));
    sg_buf_printf(out, "%lld folds, after round %lld:\n%-*s %12s %12s\n",
                  (long long)sg_json_int(validation, "folds"), (long long)sg_json_int(validation, "rounds"),
                  width, "metric", "mean", "std");
    json_object_foreach (metrics, name, metric) {
        put_name(name, width, out);
        sg_buf_printf(out, " %#12.5g %#12.2g\n", sg_json_real(json_object_get(metric, "mean")),
                      sg_json_real(json_object_get(metric, "std")));
    }
    int64_t best = sg_json_int(validation, "best_round");
    if (best < 1)
        return;
    sg_buf_printf(out, "best round: %lld, with a mean ", (long long)best);
    put_name(sg_json_text(validation, "metric"), 0, out);
    sg_buf_printf(out, " of %#.5g\n",
                  sg_json_real(json_array_get(json_object_get(validation, "curve"), (size_t)best - 1)));
}

void sg_validation_text(json_t *validation, sg_buf *out)
{
    if (json_object_get(validation, "chosen")) {
        put_tuning(validation, out);
    } else if (json_object_get(validation, "metrics")) {
        put_folds(validation, out);
    } else if (json_object_get(validation, "skipped")) {
        sg_buf_printf(out, "not tuned: ");
        put_name(sg_json_text(validation, "skipped"), 0, out);
        sg_buf_printf(out, "\n");
    }
}
