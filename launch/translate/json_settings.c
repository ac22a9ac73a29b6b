/* Translates the members of a JSON object, such as a --config file. */
#include <string.h>

#include "common/base/json.h"
#include "common/base/memory.h"
#include "launch/translate/rules.h"

typedef struct {
    const sg_setting *given;
    json_t *from, *to;
} rewriting;

static void spell(json_t *value, sg_buf *out)
{
    if (json_is_string(value))
        sg_buf_printf(out, "%s", json_string_value(value));
    else if (!json_is_array(value))
        sg_json_write(value, 0, out);
    for (size_t i = 0; i < json_array_size(value); i++) {
        sg_buf_put(out, ",", i > 0);
        spell(json_array_get(value, i), out);
    }
}

static sg_status set_member(void *context, size_t index, const sg_setting *option, sg_error *err)
{
    const rewriting *self = context;
    const sg_setting *given = &self->given[index];
    json_t *value = json_object_get(self->from, given->name);
    /* The other libraries write as a list what these options take as one text. */
    bool is_joined = json_is_array(value) && sg_words_contain("metric quantiles", option->name);
    value = option->value ? json_string(option->value)
            : is_joined   ? json_string(given->value)
                          : json_incref(value);
    return sg_memory_status(json_object_set_new(self->to, option->name, value) == 0, err);
}

sg_status sg_translate_json(const sg_options *groups, size_t n_groups, json_t *object, json_t **out,
                            sg_error *err)
{
    *out = NULL;
    if (!json_is_object(object))
        return sg_fail(err, SG_EUSAGE, "settings must be a JSON object");
    SG_SCOPED(sg_pool) pool = {0};
    SG_SCOPED(sg_buf) text = {0};
    json_auto_t *translated = json_object();
    sg_setting *given = sg_pool_alloc(&pool, json_object_size(object), sizeof *given);
    SG_TRY(sg_memory_status(given && translated, err));
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (json_is_null(value)) { /* It sets nothing, but a mistyped name is still refused later. */
            pool.failed |= json_object_set(translated, name, value) != 0;
            continue;
        }
        text.size = 0;
        spell(value, &text);
        sg_buf_put(&text, "", 1);
        SG_TRY(sg_buf_status(&text, err));
        given[count++] = (sg_setting){name, sg_pool_text(&pool, (const char *)text.data)};
    }
    SG_TRY(sg_memory_status(!pool.failed, err));
    SG_TRY(sg_translate_into(groups, n_groups, (sg_settings){given, count}, set_member,
                             &(rewriting){given, object, translated}, err));
    *out = json_incref(translated);
    return SG_OK;
}
