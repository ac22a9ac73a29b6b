/* Each setting comes from its variable, or else from the profile in ~/.aws/credentials and ~/.aws/config. */
#include "common/base/s3/settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/file.h"

enum { DEFAULT_ATTEMPTS = 20, MAX_ATTEMPTS = 100000 };

/* clang-format off */
enum { KEY_ID, SECRET, TOKEN, REGION, ENDPOINT, CA_BUNDLE, ATTEMPTS, CHECKSUMS, STYLE, ROLE, N_SETTINGS };
/* clang-format on */

static const struct {
    const char *key, *variables[2];
} names[N_SETTINGS] = {
    [KEY_ID] = {"aws_access_key_id", {"AWS_ACCESS_KEY_ID"}},
    [SECRET] = {"aws_secret_access_key", {"AWS_SECRET_ACCESS_KEY"}},
    [TOKEN] = {"aws_session_token", {"AWS_SESSION_TOKEN"}},
    [REGION] = {"region", {"AWS_REGION", "AWS_DEFAULT_REGION"}},
    [ENDPOINT] = {"endpoint_url", {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}},
    [CA_BUNDLE] = {"ca_bundle", {"AWS_CA_BUNDLE"}},
    [ATTEMPTS] = {"max_attempts", {"AWS_MAX_ATTEMPTS"}},
    [CHECKSUMS] = {"request_checksum_calculation", {"AWS_REQUEST_CHECKSUM_CALCULATION"}},
    [STYLE] = {"addressing_style"},
    [ROLE] = {"role_arn"},
};

typedef struct {
    const char *values[N_SETTINGS];
    const char *services; /* The name of a section that has an endpoint for each service. */
    bool is_found;
} profile;

static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

/* `header` is "[KIND NAME]". A profile's may also be "[NAME]". */
static bool is_section(char *header, const char *kind, const char *name)
{
    header[strcspn(header, "]")] = '\0';
    char *title = trim(header + 1);
    size_t size = strlen(kind);
    if (strncmp(title, kind, size) == 0 && isspace((unsigned char)title[size]))
        return strcmp(trim(title + size), name) == 0;
    return strcmp(kind, "profile") == 0 && strcmp(title, name) == 0;
}

/* Lines that are indented under "SERVICE =" are that service's own. */
static void read_section(FILE *file, const char *kind, const char *name, profile *out, sg_pool *pool)
{
    char *line = NULL;
    size_t capacity = 0;
    bool is_inside = false, is_other_service = false;
    while (getline(&line, &capacity, file) > 0) {
        char *key = trim(line), *value = strchr(key, '=');
        if (*key == '[') {
            out->is_found |= is_inside = is_section(key, kind, name);
            is_other_service = false;
            continue;
        }
        if (!is_inside || !value || strchr("#;", *key) || (key > line && is_other_service))
            continue;
        *value = '\0';
        key = trim(key);
        value = trim(value + 1);
        is_other_service = !*value && strcmp(key, "s3") != 0;
        if (*value && strcmp(key, "services") == 0)
            out->services = sg_pool_text(pool, value);
        for (size_t i = 0; *value && i < N_SETTINGS; i++)
            if (strcasecmp(key, names[i].key) == 0)
                out->values[i] = sg_pool_text(pool, value);
    }
    if (line)
        explicit_bzero(line, capacity);
    free(line);
}

static sg_status read_file(const char *path_variable, const char *usual, const char *name, profile *out,
                           sg_pool *pool, sg_error *err)
{
    char path[PATH_MAX];
    const char *given = variable(path_variable), *home = variable("HOME");
    if (!given && !home)
        return SG_OK;
    SG_TRY(given ? sg_path_format(path, err, "%s", given) : sg_path_format(path, err, "%s/%s", home, usual));
    FILE *file = fopen(path, "re");
    if (!file) /* A service may be kept out of its home folder. */
        return errno == ENOENT || !given ? SG_OK : sg_fail_errno(err, "cannot read %s", path);
    read_section(file, "profile", name, out, pool);
    if (out->services) {
        rewind(file);
        read_section(file, "services", out->services, out, pool);
    }
    fclose(file);
    return SG_OK;
}

static sg_status gather(const char *values[N_SETTINGS], sg_pool *pool, sg_error *err)
{
    const char *named = variable("AWS_PROFILE"), *name = named ? named : "default";
    profile credentials = {0}, config = {0}, environment = {0};
    SG_TRY(read_file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", name, &credentials, pool, err));
    SG_TRY(read_file("AWS_CONFIG_FILE", ".aws/config", name, &config, pool, err));
    if (named && !credentials.is_found && !config.is_found)
        return sg_fail(err, SG_EAUTH, "AWS_PROFILE is '%s', which neither of AWS's files has", named);
    for (size_t i = 0; i < N_SETTINGS; i++)
        for (size_t k = 0; k < SG_COUNT(names[i].variables) && !environment.values[i]; k++)
            if (variable(names[i].variables[k]))
                environment.values[i] = sg_pool_text(pool, variable(names[i].variables[k]));
    const profile *places[] = {&config, &credentials, &environment}; /* The last counts most. */
    for (size_t p = 0; p < SG_COUNT(places); p++) {
        const char *const *own = places[p]->values;
        bool has_credentials = own[KEY_ID] || own[SECRET]; /* Their parts come from one place. */
        for (size_t i = 0; i < N_SETTINGS; i++)
            if (i <= TOKEN ? has_credentials : own[i] != NULL)
                values[i] = own[i];
    }
    if (values[ROLE] && !environment.values[KEY_ID]) /* Its keys only serve to assume the role. */
        values[KEY_ID] = values[SECRET] = NULL;
    return sg_memory_status(!pool->failed, err);
}

bool sg_s3_is_region(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size && size < 64 && !text[size];
}

static bool is_one_word(const char *text)
{
    while (text && isgraph((unsigned char)*text))
        text++;
    return !text || !*text;
}

static sg_status take_credentials(sg_s3_settings *settings, const char *const *values, sg_error *err)
{
    const char *is_public = variable("AWS_NO_SIGN_REQUEST");
    if (is_public && (strchr("yYtT1", *is_public) || strcasecmp(is_public, "on") == 0))
        return SG_OK;
    if (!values[KEY_ID] || !values[SECRET])
        return sg_fail(err, SG_EAUTH,
                       "no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in "
                       "~/.aws/credentials; for a role or single sign-on, get them from 'aws configure "
                       "export-credentials'; for a public bucket, set AWS_NO_SIGN_REQUEST=yes");
    for (size_t i = KEY_ID; i <= TOKEN; i++)
        if (!is_one_word(values[i]))
            return sg_fail(err, SG_EAUTH, "%s has a space, a line end or a character that is not ASCII",
                           names[i].variables[0]);
    settings->key_id = values[KEY_ID];
    settings->secret = values[SECRET];
    settings->token = values[TOKEN];
    return SG_OK;
}

static sg_status take_endpoint(sg_s3_settings *settings, char *endpoint, sg_error *err)
{
    for (char *end = endpoint + strlen(endpoint); end > endpoint && end[-1] == '/';)
        *--end = '\0';
    if ((strncmp(endpoint, "http://", 7) != 0 && strncmp(endpoint, "https://", 8) != 0) ||
        strpbrk(endpoint, "@?#") || !is_one_word(endpoint))
        return sg_fail(
            err, SG_EUSAGE,
            "AWS_ENDPOINT_URL must be https://HOST or http://HOST, perhaps with a port, and with no "
            "user or password");
    settings->endpoint = endpoint;
    return SG_OK;
}

sg_status sg_s3_settings_load(sg_s3_settings *settings, sg_error *err)
{
    const char *values[N_SETTINGS] = {0};
    *settings = (sg_s3_settings){0};
    SG_TRY(gather(values, &settings->pool, err));
    if (values[ENDPOINT])
        SG_TRY(take_endpoint(settings, (char *)values[ENDPOINT], err));
    settings->region = values[REGION] ? values[REGION] : "us-east-1";
    if (!sg_s3_is_region(settings->region))
        return sg_fail(err, SG_EUSAGE, "AWS_REGION must be a name such as eu-west-1");
    char *end = "";
    long n_attempts = values[ATTEMPTS] ? strtol(values[ATTEMPTS], &end, 10) : DEFAULT_ATTEMPTS;
    if (*end || n_attempts < 1 || n_attempts > MAX_ATTEMPTS)
        return sg_fail(err, SG_EUSAGE, "AWS_MAX_ATTEMPTS must be from 1 to %d", MAX_ATTEMPTS);
    settings->max_attempts = (int)n_attempts;
    settings->ca_bundle = values[CA_BUNDLE];
    const char *style = values[STYLE] ? values[STYLE] : "auto";
    settings->puts_bucket_in_host =
        strcmp(style, "virtual") == 0 || (!settings->endpoint && strcmp(style, "path") != 0);
    settings->sends_checksums = !values[CHECKSUMS] || strcasecmp(values[CHECKSUMS], "when_required") != 0;
    return take_credentials(settings, values, err);
}

void sg_s3_settings_release(sg_s3_settings *settings)
{
    sg_pool_release(&settings->pool);
    *settings = (sg_s3_settings){0};
}
