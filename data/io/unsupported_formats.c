/* Recognizes formats that are not read, by their magic bytes or extension. */
#include "data/io/unsupported_formats.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "data/io/format_interface.h"

#define CONVERT "that is not read, so save it as CSV or Parquet"
#define UNPACK "unpack it; only gzip and zstd are read as they are"
#define TO_LIBSVM "that is not read, so save it as LibSVM"
#define BYTES(literal)                                                                                       \
    {                                                                                                        \
        literal, sizeof(literal) - 1                                                                         \
    }

enum { MARK_WINDOW = 4096 };

typedef struct {
    const char *name, *advice;
    const char *extensions; /* They decide only for an output, and for a binary file that no magic fits. */
    sg_string magic;
    size_t offset;
    const char *mark; /* If set, it must also come somewhere near the start. */
    bool binary;      /* The magic could begin a header, so a NUL byte must come too. */
} foreign;

/* The first that fits counts. */
static const foreign formats[] = {
    {"an Excel workbook", "save the sheet as CSV", "xlsx|xlsm|xlsb", BYTES("PK\x03\x04"), .mark = "xl/"},
    {"an Excel workbook", "save the sheet as CSV", NULL, BYTES("PK\x03\x04"), .mark = "docProps/"},
    {"an Excel workbook", "save the sheet as CSV", NULL, BYTES("PK\x03\x04"), .mark = "[Content_Types]"},
    {"an Excel workbook", "save the sheet as CSV", "xls", BYTES("\xd0\xcf\x11\xe0")},
    {"an OpenDocument spreadsheet", "save the sheet as CSV", "ods", BYTES("PK\x03\x04"),
     .mark = "opendocument"},
    {"a SciPy sparse matrix (npz)", TO_LIBSVM, NULL, BYTES("PK\x03\x04"), .mark = "indices.npy"},
    {"a NumPy archive (npz)", "save one array with numpy.save", "npz", BYTES("PK\x03\x04"), .mark = ".npy"},
    {"a PyTorch file", "save one array with numpy.save", "pt|pth", BYTES("PK\x03\x04"), .mark = "data.pkl"},
    {"a zip archive", UNPACK, "zip", BYTES("PK\x03\x04")},
    {"a tar archive", "unpack it, and give the folder", "tar|tgz", BYTES("ustar"), 257, .binary = true},
    {"a 7z archive", UNPACK, "7z", BYTES("7z\xbc\xaf")},
    {"a RAR archive", UNPACK, "rar", BYTES("Rar!\x1a")},
    {"a bzip2 file", UNPACK, "bz2", BYTES("1AY&SY"), 4, .mark = "BZh"},
    {"an xz file", UNPACK, "xz",
     BYTES("\xfd"
           "7zXZ")},
    {"an LZMA file", UNPACK, "lzma", BYTES("]\0\0")},
    {"an lz4 file", UNPACK, "lz4", BYTES("\x04\x22\x4d\x18")},
    {"a Snappy file", UNPACK, "snappy|sz", BYTES("sNaPpY"), 4},
    {"a Brotli file", UNPACK, "br"},
    {"a Unix compress (.Z) file", UNPACK, "z", BYTES("\x1f\x9d")},
    {"compressed twice", "unpack it once", NULL, BYTES("\x1f\x8b\x08")},
    {"compressed twice", "unpack it once", NULL, BYTES("\x28\xb5\x2f\xfd")},
    {"a Feather (Arrow IPC) file", CONVERT, "feather|arrow|ipc", BYTES("ARROW1\0")},
    {"a Feather file", CONVERT, NULL, BYTES("FEA1\0")},
    {"an Arrow IPC stream", CONVERT, "arrows", BYTES("\xff\xff\xff\xff")},
    {"encrypted Parquet", "decrypt it", NULL, BYTES("PARE"), .binary = true},
    {"an ORC file", CONVERT, "orc", BYTES("ORC"), .binary = true},
    {"an Avro file", CONVERT, "avro", BYTES("Obj\x01")},
    {"an HDF5 file", CONVERT, "h5|hdf5|hdf", BYTES("\x89HDF")},
    {"a NetCDF file", CONVERT, "nc", BYTES("CDF"), .binary = true},
    {"an SQLite database", "export a table as CSV", "sqlite|sqlite3", BYTES("SQLite format 3")},
    {"a DuckDB database", "export a table as CSV or Parquet", "duckdb", BYTES("DUCK"), 8, .binary = true},
    {"a Python pickle", CONVERT, "pkl|pickle|joblib", BYTES("\x80\x02")},
    {"a Python pickle", CONVERT, NULL, BYTES("\x80\x03")},
    {"a Python pickle", CONVERT, NULL, BYTES("\x80\x04")},
    {"a Python pickle", CONVERT, NULL, BYTES("\x80\x05")},
    {"an R data file", CONVERT, "rds", BYTES("X\n\0\0\0")},
    {"an R data file", CONVERT, "rda|rdata", BYTES("RDX"), .binary = true},
    {"a Stata file", CONVERT, "dta", BYTES("<stata_dta>")},
    {"an SPSS file", CONVERT, "sav|zsav", BYTES("$FL"), .binary = true},
    {"a SAS file", CONVERT, "sas7bdat", BYTES("\xc2\xea\x81\x60"), 12},
    {"a SAS transport file", CONVERT, "xpt", BYTES("HEADER RECORD*******")},
    {"a MATLAB file", CONVERT, "mat", BYTES("MATLAB "), .binary = true},
    {"a LightGBM binary data set", "give the data that it was made from", NULL, BYTES("______LightGBM")},
    {"an XGBoost DMatrix file", "give the data that it was made from", "buffer", BYTES("\x01\xab\xff\xff")},
    {"a Matrix Market file", TO_LIBSVM, "mtx", BYTES("%%MatrixMarket")},
    {"an ARFF file", CONVERT, "arff", BYTES("@relation ")},
    {"an ARFF file", CONVERT, NULL, BYTES("@RELATION ")},
    {"an ARFF file", CONVERT, NULL, BYTES("%"), .mark = "\n@relation "},
    {"an ARFF file", CONVERT, NULL, BYTES("%"), .mark = "\n@RELATION "},
    {"XML", CONVERT, "xml", BYTES("<?xml")},
    {"a web page (HTML)", "download the data itself", "html|htm", BYTES("<"), .mark = "<html"},
    {"a web page (HTML)", CONVERT, NULL, BYTES("<table ")},
    {"a PDF document", CONVERT, "pdf", BYTES("%PDF-")},
    {"a Git LFS pointer", "run git lfs pull", NULL, BYTES("version https://git-lfs")},
    {"UBJSON", CONVERT, "ubj"},
    {"MessagePack", CONVERT, "msgpack"},
    {"an ONNX model", CONVERT, "onnx"},
    {"a PMML model", CONVERT, "pmml"},
    {"UTF-32 text", "give --encoding utf-32", NULL, BYTES("\xff\xfe\0\0")},
    {"UTF-32 text", "give --encoding utf-32", NULL, BYTES("\0\0\xfe\xff")},
    {"UTF-16 text", "give --encoding utf-16", NULL, BYTES("\xff\xfe")},
    {"UTF-16 text", "give --encoding utf-16", NULL, BYTES("\xfe\xff")},
};

static const foreign json = {"JSON", CONVERT};

static const foreign *by_extension(sg_string extension)
{
    for (const foreign *f = formats; f < formats + SG_COUNT(formats); f++)
        if (f->extensions && sg_text_among(extension, f->extensions))
            return f;
    return sg_text_among(extension, "json|jsonl|ndjson") ? &json : NULL;
}

const char *sg_unsupported_name(sg_string extension)
{
    const foreign *f = by_extension(extension);
    return f ? f->name : NULL;
}

static bool fits(const foreign *f, sg_string head)
{
    return f->magic.size && head.size > f->offset &&
           sg_string_starts(sg_string_between(head.data + f->offset, head.data + head.size), f->magic) &&
           (!f->mark || memmem(head.data, SG_MIN(head.size, MARK_WINDOW), f->mark, strlen(f->mark))) &&
           (!f->binary || memchr(head.data, 0, head.size));
}

/* A header may start with a bracket too, as in "[id],[size]" or "[0, 10),[10, 20)". */
static bool is_json(sg_string head)
{
    char start[4] = {0};
    head = sg_text_without_mark(head);
    for (size_t at = 0, size = 0; at < head.size && size < sizeof start - 1; at++)
        if (!sg_is_blank(head.data[at]) && !sg_is_line_end(head.data[at]))
            start[size++] = head.data[at];
    if (strncmp(start, "{\"", 2) == 0 || strcmp(start, "[{\"") == 0)
        return true;
    if (start[0] != '[')
        return false;
    json_error_t problem;
    json_auto_t *value = json_loadb(head.data, head.size, JSON_DISABLE_EOF_CHECK, &problem);
    size_t end = (size_t)problem.position;
    bool parsed = value;
    return end >= head.size || (parsed && sg_is_line_end(head.data[end]));
}

sg_status sg_unsupported_check_head(const char *path, sg_string head, sg_error *err)
{
    const foreign *found = NULL;
    for (size_t i = 0; !found && i < SG_COUNT(formats); i++)
        found = fits(&formats[i], head) ? &formats[i] : NULL;
    if (!found && is_json(head))
        found = &json;
    if (!found && memchr(head.data, 0, head.size))
        found = by_extension(sg_path_extension(path, NULL));
    return found ? sg_fail(err, SG_EPARSE, "%s is %s; %s", path, found->name, found->advice) : SG_OK;
}

sg_status sg_unsupported_check_text(const char *path, sg_string head, sg_error *err)
{
    const char *line_end = memchr(head.data, '\n', head.size);
    if (memchr(head.data, 0, line_end ? (size_t)(line_end - head.data) : head.size))
        return sg_fail(err, SG_EPARSE,
                       "%s is a binary file of no known format; if it is a raw array give --format raw, and "
                       "if it is UTF-16 text, --encoding utf-16le",
                       path);
    return SG_OK;
}

/* A table's root holds `folder`, and that holds something that matches `pattern`. */
static const struct {
    const char *name, *folder, *pattern;
} table_formats[] = {
    {"a Delta Lake table", "_delta_log", "[0-9]*"},
    {"an Iceberg table", "metadata", "*.metadata.json*"},
    {"a Hudi table", ".hoodie", "hoodie.properties"},
    {"a Paimon table", "snapshot", "snapshot-[0-9]*"},
    {"a Lance table", "_versions", "*.manifest"},
    {"the output of a Spark stream", "_spark_metadata", "[0-9]*"},
};

static bool holds_match(const char *root, const char *folder, const char *pattern)
{
    char path[PATH_MAX];
    DIR *listing = sg_path_format(path, NULL, "%s/%s", root, folder) == SG_OK ? opendir(path) : NULL;
    if (!listing)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(listing)) && fnmatch(pattern, entry->d_name, 0) != 0)
        continue;
    closedir(listing);
    return entry;
}

/* What may not be listed counts as absent, as in a local folder. */
static sg_status lists_match(const char *root, const char *folder, const char *pattern, bool *is_found,
                             sg_error *err)
{
    enum { ENOUGH = 1000 };
    char prefix[PATH_MAX];
    SG_TRY(sg_path_format(prefix, err, "%s/%s/%.*s", root, folder, (int)strcspn(pattern, "*["), pattern));
    SG_SCOPED(sg_object_list) found = {0};
    sg_status rc = sg_object_list_prefix(prefix, ENOUGH, &found, err);
    *is_found = false;
    for (size_t i = 0; i < found.count; i++)
        *is_found |= fnmatch(pattern, found.items[i].url + (basename(prefix) - prefix), 0) == 0;
    return rc == SG_EAUTH ? SG_OK : rc;
}

static sg_status check_root(const char *root, sg_error *err)
{
    for (size_t i = 0; i < SG_COUNT(table_formats); i++) {
        bool is_found;
        if (sg_is_object_url(root))
            SG_TRY(lists_match(root, table_formats[i].folder, table_formats[i].pattern, &is_found, err));
        else
            is_found = holds_match(root, table_formats[i].folder, table_formats[i].pattern);
        if (is_found)
            return sg_fail(err, SG_EINVAL,
                           "%s is %s, which statgrove does not read: its files may hold deleted or "
                           "uncommitted rows; export it as plain Parquet, or pass it from Python as an "
                           "Arrow table",
                           root, table_formats[i].name);
    }
    return SG_OK;
}

/* Each look takes requests. So it passes over partitions, and the folders above `checked`. */
static sg_status check_prefixes(const char *url, sg_string checked, sg_error *err)
{
    char root[PATH_MAX];
    SG_TRY(sg_path_format(root, err, "%s", url));
    for (char *slash; (slash = strrchr(root + strlen(SG_OBJECT_SCHEME), '/'));) {
        if (checked.data && sg_string_starts(checked, sg_string_between(root, slash + 1)))
            break;
        *slash = '\0';
        if (!strchr(basename(root), '='))
            SG_TRY(check_root(root, err));
    }
    return SG_OK;
}

/* Looks in every folder above the file, since a glob or a partition may have led past the table's root. */
static sg_status check_ancestors(const char *path, sg_error *err)
{
    char folder[PATH_MAX], root[PATH_MAX];
    SG_TRY(sg_path_format(folder, err, "%.*s.", (int)(basename(path) - path), path));
    if (!realpath(folder, root))
        return sg_fail_errno(err, "cannot open %s", path);
    for (char *slash; (slash = strrchr(root, '/')); *slash = '\0')
        SG_TRY(check_root(root, err));
    return SG_OK;
}

sg_status sg_unsupported_check_folders(const sg_text_list *paths, sg_error *err)
{
    sg_string checked = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        sg_string folder = sg_string_between(path, basename(path));
        /* Other files, such as a CSV export, may lie there without being the table's. */
        if (!sg_text_among(sg_path_extension(path, NULL), "parquet|orc|avro|lance") ||
            (checked.data && sg_string_equal(folder, checked)))
            continue;
        SG_TRY(sg_is_object_url(path) ? check_prefixes(path, checked, err) : check_ancestors(path, err));
        checked = folder;
    }
    return SG_OK;
}
