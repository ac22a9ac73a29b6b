/* Settings as table rows. One table drives parsing, defaults, help, JSON and the reference pages. */
#ifndef SG_BASE_OPTIONS_H
#define SG_BASE_OPTIONS_H

#include <jansson.h>

#include "common/base/bytes.h"

typedef struct {
    char **items;
    size_t count;
} sg_text_list;

typedef enum {
    SG_OPTION_FLAG, /* bool */
    SG_OPTION_INT,  /* int64_t */
    SG_OPTION_REAL, /* double */
    SG_OPTION_TEXT, /* char *, NULL until set */
    SG_OPTION_LIST, /* sg_text_list; each use adds an item */
} sg_option_type;

/* A table ends with {0}. */
typedef struct {
    const char *name; /* As on the command line, without the dashes. */
    sg_option_type type;
    size_t offset;
    const char *placeholder; /* "N", "FILE"; NULL for a flag. */
    const char *initial;     /* The default as text, or NULL for zero. */
    const char *help;
    double min, max; /* Inclusive; unchecked when equal. */
    /* XGBoost's and LightGBM's names for it, between spaces. A name after '~' is only the nearest thing: its
     * value does not carry over. */
    const char *others;
} sg_option;

/* A table and the struct that it describes. */
typedef struct {
    const sg_option *table;
    void *values;
    uint64_t *given; /* If not NULL, bit i is set when row i is set by name. For up to 64 rows. */
} sg_options;

/* Sets the defaults in a zeroed struct. */
SG_NODISCARD sg_status sg_options_init(sg_options options, sg_error *err);
void sg_options_release(sg_options options);
/* Sets the row `name` in whichever group has it; '_' may stand for '-', and NULL turns a flag on.
 * SG_EUSAGE for a bad value, or for an unknown name, with the nearest known one or the row that has it among
 * its others. */
SG_NODISCARD sg_status sg_options_set(const sg_options *groups, size_t n_groups, const char *name,
                                      const char *text, sg_error *err);
/* The name of the row that has `name` among its others, with the same meaning; else `name` itself. */
const char *sg_options_own_name(const sg_options *groups, size_t n_groups, const char *name);
/* Whether the row's value is other than zero, NULL or empty. */
bool sg_option_is_set(sg_options options, const sg_option *row);
/* An object with a member for each row that has a value. NULL if memory is short or text is not UTF-8. */
json_t *sg_options_to_json(sg_options options);
/* The same, with the reason for a failure. `what` is such as "settings". */
SG_NODISCARD sg_status sg_options_get_json(sg_options options, const char *what, json_t **out, sg_error *err);
SG_NODISCARD sg_status sg_options_from_json(sg_options options, json_t *object, sg_error *err);
/* The same, for an object whose members belong to several groups. */
SG_NODISCARD sg_status sg_options_apply_json(const sg_options *groups, size_t n_groups, json_t *object,
                                             sg_error *err);
void sg_options_describe(const sg_option *table, sg_buf *out);

/* Whether a list of names with spaces between them, which may be NULL, has the word. */
bool sg_words_contain(const char *words, const char *word);
/* The first row that the user set among such a list, or among all if it is NULL. It needs options.given. */
const sg_option *sg_options_first_given(sg_options options, const char *names);
/* SG_EUSAGE if there is such a row, with its name and then the reason, such as "needs --watch". */
SG_NODISCARD sg_status sg_options_refuse(sg_options options, const char *names, const char *reason,
                                         sg_error *err);

typedef struct {
    char name[64];
    bool is_alike; /* Its value means the same. */
} sg_other_name;
/* Walks a row's others. False at their end. */
bool sg_option_next_other(const char **others, sg_other_name *out);

/* Finds the known name nearest to a mistyped one. Start with {.typed = ...}; `best` stays NULL if none is
 * close. */
typedef struct {
    const char *typed, *best;
    size_t distance;
} sg_suggestion;
void sg_suggestion_offer(sg_suggestion *suggestion, const char *known);

#endif
