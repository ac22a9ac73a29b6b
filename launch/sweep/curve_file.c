/* Appends curves to a file, and finds them there again. */
#include "launch/sweep/curve_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "common/base/json.h"
#include "job/fingerprint.h"

enum { ID_AT = 9, ID_SIZE = SG_JOB_ID_TEXT_SIZE - 1, JSON_AT = ID_AT + ID_SIZE + 1 };

typedef struct {
    char *text;
    size_t capacity, size; /* The latter is 0 if the line is damaged. */
} line;

static void line_release(line *self)
{
    free(self->text);
}

static bool read_line(FILE *stream, line *out)
{
    ssize_t size = getline(&out->text, &out->capacity, stream);
    out->size = size > JSON_AT ? (size_t)size - 1 : 0;
    if (out->size && strtoul(out->text, NULL, 16) !=
                         sg_crc32c(0, (sg_bytes){(const uint8_t *)out->text + ID_AT, out->size - ID_AT}))
        out->size = 0;
    return size > 0;
}

sg_status sg_curve_file_open(sg_curve_file *file, const char *path, sg_error *err)
{
    if (!(file->stream = fopen(path, "a+e")))
        return sg_fail_errno(err, "cannot open %s", path);
    if (!(file->places = json_object()))
        return sg_fail_memory(err);
    SG_SCOPED(line) read = {0};
    off_t at = 0;
    for (; read_line(file->stream, &read); at = ftello(file->stream))
        if (read.size && json_object_setn_new(file->places, read.text + ID_AT, ID_SIZE, json_integer(at)))
            return sg_fail_memory(err);
    if (at) /* The last line may be unfinished. */
        fputc('\n', file->stream);
    return SG_OK;
}

void sg_curve_file_release(sg_curve_file *file)
{
    if (file->stream)
        fclose(file->stream);
    json_decref(file->places);
    *file = (sg_curve_file){0};
}

sg_status sg_curve_file_get(sg_curve_file *file, uint64_t id, sg_curve *out, sg_error *err)
{
    char name[SG_JOB_ID_TEXT_SIZE];
    json_t *place = json_object_get(file->places, sg_job_id_format(id, name));
    SG_SCOPED(line) read = {0};
    if (!place || fseeko(file->stream, json_integer_value(place), SEEK_SET) ||
        !read_line(file->stream, &read) || !read.size)
        return SG_OK;
    json_auto_t *json = json_loadb(read.text + JSON_AT, read.size - JSON_AT, 0, NULL);
    return sg_curve_from_json(json, out, err);
}

sg_status sg_curve_file_put(sg_curve_file *file, uint64_t id, const sg_curve *curve, sg_error *err)
{
    if (!file->stream)
        return SG_OK;
    char name[SG_JOB_ID_TEXT_SIZE];
    json_auto_t *json = sg_curve_to_json(curve);
    SG_SCOPED(sg_buf) text = {0};
    sg_buf_printf(&text, "%s ", sg_job_id_format(id, name));
    sg_json_write(json, 0, &text);
    SG_TRY(sg_buf_status(&text, err));
    if (fseeko(file->stream, 0, SEEK_END) ||
        fprintf(file->stream, "%08" PRIx32 " %s\n", sg_crc32c(0, sg_buf_bytes(&text)),
                (const char *)text.data) < 0 ||
        fflush(file->stream))
        return sg_fail_errno(err, "cannot save a trial's scores in the state folder");
    return SG_OK;
}
