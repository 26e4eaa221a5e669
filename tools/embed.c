/* Turns text files into C, at build time.
 *
 *     embed text OUTPUT FILE            const char flush_cu[], for a file named flush.cu
 *     embed table OUTPUT ROOT FILE...   device_sources[], with names relative to ROOT
 *
 * A folder among the files is the root of those that follow it.
 */
#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool complain(const char *path)
{
    perror(path);
    return false;
}

/* As characters, since compilers may limit the length of a string. */
static bool write_text(FILE *output, const char *path)
{
    FILE *input = fopen(path, "rb");
    if (!input)
        return complain(path);
    fputs("{", output);
    for (int byte; (byte = getc(input)) != EOF;)
        fprintf(output, "'\\%o',%s", byte, byte == '\n' ? "\n" : "");
    fputs("0}", output);
    const bool complete = !ferror(input);
    fclose(input);
    return complete || complain(path);
}

static bool write_array(FILE *output, const char *path)
{
    const char *slash = strrchr(path, '/');
    fputs("const char ", output);
    for (const char *letter = slash ? slash + 1 : path; *letter; ++letter)
        putc(isalnum((unsigned char)*letter) ? *letter : '_', output);
    fputs("[] = ", output);
    return write_text(output, path) && fputs(";\n", output) >= 0;
}

static bool write_entry(FILE *output, const char *root, const char *path)
{
    char real_root[PATH_MAX], real_path[PATH_MAX];
    if (!realpath(root, real_root))
        return complain(root);
    if (!realpath(path, real_path))
        return complain(path);
    const size_t root_length = strlen(real_root);
    if (strncmp(real_path, real_root, root_length) != 0 || real_path[root_length] != '/') {
        fprintf(stderr, "%s is not under %s\n", path, root);
        return false;
    }
    fprintf(output, "{\"%s\", (const char[])", real_path + root_length + 1);
    return write_text(output, path) && fputs("},\n", output) >= 0;
}

static bool write_table(FILE *output, const char *root, char **paths)
{
    fputs("#include \"cuda/sources.h\"\nconst struct embedded_file device_sources[] = {\n", output);
    for (struct stat found; *paths; ++paths) {
        if (stat(*paths, &found) == 0 && S_ISDIR(found.st_mode))
            root = *paths;
        else if (!write_entry(output, root, *paths))
            return false;
    }
    return fputs("{0}};\n", output) >= 0;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("usage: embed text OUTPUT FILE | embed table OUTPUT ROOT FILE...\n", stderr);
        return EXIT_FAILURE;
    }
    FILE *output = fopen(argv[2], "w");
    if (!output) {
        complain(argv[2]);
        return EXIT_FAILURE;
    }
    const bool written = strcmp(argv[1], "table") == 0 ? write_table(output, argv[3], argv + 4)
                                                       : write_array(output, argv[3]);
    const bool closed = fclose(output) == 0 || complain(argv[2]);
    return written && closed ? EXIT_SUCCESS : EXIT_FAILURE;
}
