/* Parses the hosts file, and shares the workers among the hosts. */
#include "launch/ssh/hosts_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/options.h"
#include "data/text/text.h"

enum { MAX_FILE_BYTES = 1 << 20, MAX_NAME_SIZE = 255 };

typedef struct {
    int64_t n_workers, n_threads, memory_mb;
    sg_text_list data, valid;
    char *part, *address;
} host_settings;

/* Each but the first two goes to the host's workers, as the option of that name. */
static const sg_option host_options[] = {
    {"workers", SG_OPTION_INT, offsetof(host_settings, n_workers), .max = SG_MAX_HOST_WORKERS},
    {"address", SG_OPTION_TEXT, offsetof(host_settings, address)},
    {"threads", SG_OPTION_INT, offsetof(host_settings, n_threads), .min = 1, .max = 4096, .others = "slots"},
    {"memory-mb", SG_OPTION_INT, offsetof(host_settings, memory_mb), .min = 1, .max = 1 << 30},
    {"data", SG_OPTION_LIST, offsetof(host_settings, data)},
    {"valid", SG_OPTION_LIST, offsetof(host_settings, valid)},
    {"part", SG_OPTION_TEXT, offsetof(host_settings, part)},
    {0},
};

/* Cuts the next word out of the line, without its quotes. *word is NULL at the end or at a comment. */
static sg_status next_word(char **line, char **word, sg_error *err)
{
    char *from = *line + strspn(*line, " \t"), *to = from, quote = '\0';
    *word = *from && *from != '#' ? from : NULL;
    for (; *word && *from && (quote || !isblank((unsigned char)*from)); from++) {
        if (*from == quote)
            quote = '\0';
        else if (!quote && (*from == '"' || *from == '\''))
            quote = *from;
        else
            *to++ = *from;
    }
    *line = from + (*from != '\0');
    *to = '\0';
    return quote ? sg_fail(err, SG_EINVAL, "a %c is not closed", quote) : SG_OK;
}

/* The name becomes a word of ssh's command line, and a folder's name. */
static sg_status check_name(const char *name, sg_error *err)
{
    if (strchr(name, ':'))
        return sg_fail(err, SG_EINVAL, "'%s' has a colon; ports and IPv6 addresses go in ssh's configuration",
                       name);
    const char *end = name;
    while (isalnum((unsigned char)*end) || (end > name && *end && strchr(".-_@", *end)))
        end++;
    if (*end || end == name || end - name > MAX_NAME_SIZE)
        return sg_fail(err, SG_EINVAL, "'%.80s' is not a host; write one HOST or USER@HOST on each line",
                       name);
    return SG_OK;
}

static sg_status read_setting(char *word, sg_options settings, json_t *host, sg_error *err)
{
    char *value = strchr(word, '=');
    if (!value || value == word)
        return sg_fail(err, SG_EINVAL,
                       "'%.80s' is not a setting such as workers=2; write one host on each line", word);
    *value++ = '\0';
    const char *name = sg_options_own_name(&settings, 1, word);
    if (sg_options_set(&settings, 1, name, value, err) != SG_OK)
        return SG_EINVAL;
    int64_t n_workers = ((host_settings *)settings.values)->n_workers;
    int failed = strcmp(name, "workers") == 0   ? json_object_set_new(host, name, json_integer(n_workers))
                 : strcmp(name, "address") == 0 ? json_object_set_new(host, name, json_string(value))
                                                : json_array_append_new(json_object_get(host, "arguments"),
                                                                        json_sprintf("--%s=%s", name, value));
    return failed ? sg_fail(err, SG_EINVAL, "the value of %s is not UTF-8", name) : SG_OK;
}

static sg_status read_line(char *line, json_t *hosts, sg_error *err)
{
    char *word;
    SG_TRY(next_word(&line, &word, err));
    if (!word)
        return SG_OK;
    SG_TRY(check_name(word, err));
    if (sg_hosts_find(hosts, word))
        return sg_fail(err, SG_EINVAL, "%s is listed twice; for two workers write '%s workers=2'", word,
                       word);
    if (json_array_size(hosts) == SG_MAX_HOSTS)
        return sg_fail(err, SG_ELIMIT, "there are more than %d hosts", SG_MAX_HOSTS);
    json_t *host =
        json_pack("{ss s[]}", "name", strcasecmp(word, SG_THIS_HOST) == 0 ? SG_THIS_HOST : word, "arguments");
    if (json_array_append_new(hosts, host))
        return sg_fail_memory(err);
    sg_options settings = {host_options, &(host_settings){0}};
    sg_status rc = next_word(&line, &word, err);
    while (rc == SG_OK && word && (rc = read_setting(word, settings, host, err)) == SG_OK)
        rc = next_word(&line, &word, err);
    sg_options_release(settings);
    return rc;
}

static sg_status read_lines(const char *path, char *text, json_t *hosts, sg_error *err)
{
    if (strncmp(text, SG_BYTE_ORDER_MARK, strlen(SG_BYTE_ORDER_MARK)) == 0)
        text += strlen(SG_BYTE_ORDER_MARK);
    for (size_t number = 1; *text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        sg_status rc = read_line(line, hosts, err);
        SG_TRY(sg_error_wrap(err, rc, "%s, line %zu", path, number));
    }
    return json_array_size(hosts) ? SG_OK : sg_fail(err, SG_EINVAL, "%s names no host", path);
}

sg_status sg_hosts_read(const char *path, json_t **out, sg_error *err)
{
    *out = json_array();
    if (!path)
        return read_line((char[]){SG_THIS_HOST}, *out, err);
    sg_buf text = {0};
    sg_status rc = sg_file_read(path, MAX_FILE_BYTES, &text, err);
    sg_buf_put(&text, "", 1);
    if (rc == SG_OK)
        rc = sg_buf_status(&text, err);
    if (rc == SG_OK && strlen((char *)text.data) + 1 < text.size)
        rc = sg_fail(err, SG_EINVAL, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", path);
    if (rc == SG_OK)
        rc = read_lines(path, (char *)text.data, *out, err);
    sg_buf_release(&text);
    return rc;
}

sg_status sg_hosts_share_workers(json_t *hosts, int64_t total, sg_error *err)
{
    int64_t n_fixed = 0, n_open_hosts = 0;
    size_t i;
    json_t *host;
    json_array_foreach (hosts, i, host) {
        n_fixed += sg_json_int(host, "workers");
        n_open_hosts += !json_object_get(host, "workers");
    }
    int64_t n_left = total < 0 ? n_open_hosts : total - n_fixed, most = n_open_hosts * SG_MAX_HOST_WORKERS;
    if (n_left < 0 || n_left > most)
        return sg_fail(err, SG_EINVAL,
                       "cannot have %" PRId64 " workers: the hosts and their workers= allow from %" PRId64
                       " to %" PRId64,
                       total, n_fixed, n_fixed + most);
    json_array_foreach (hosts, i, host) {
        if (json_object_get(host, "workers") || !n_open_hosts)
            continue;
        int64_t share = SG_CEIL_DIV(n_left, n_open_hosts);
        if (json_object_set_new(host, "workers", json_integer(share)))
            return sg_fail_memory(err);
        n_left -= share;
        n_open_hosts--;
    }
    return SG_OK;
}

json_t *sg_hosts_find(json_t *hosts, const char *name)
{
    size_t i;
    json_t *host;
    json_array_foreach (hosts, i, host)
        if (strcasecmp(sg_json_text(host, "name"), name) == 0)
            return host;
    return NULL;
}
