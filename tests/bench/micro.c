// The small things that the benchmark times.
//
//   micro clock|read|write|fstat COUNT   makes that call COUNT times
//   micro spawn COUNT COMMAND...         runs the command COUNT times and prints the nanoseconds of each
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char** environ;

enum { record_size = 64, records = 4096 };
static char bytes[record_size * records];

static long now(void) {
    struct timespec time;
    if (clock_gettime(CLOCK_MONOTONIC, &time) != 0) err(1, "clock_gettime");
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void time_command(char** command) {
    const long start = now();
    pid_t child;
    int status;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0 || wait(&status) < 0 ||
        status != 0)
        errx(1, "%s failed", command[0]);
    printf("%ld\n", now() - start);
}

static void transfer(int file, long count, int writing) {
    for (long i = 0; i < count; i++) {
        if (i % records == 0) lseek(file, 0, SEEK_SET);
        if ((writing ? write(file, bytes, record_size) : read(file, bytes, record_size)) != record_size)
            err(1, "data");
    }
}

int main(int argc, char** argv) {
    if (argc < 3) errx(2, "give a kind and a count");
    const char* kind = argv[1];
    long count = atol(argv[2]);
    const int file = open("data", O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (write(file, bytes, sizeof bytes) != sizeof bytes) err(1, "data");

    if (!strcmp(kind, "spawn") && argc > 3) {
        while (count--) time_command(argv + 3);
    } else if (!strcmp(kind, "clock")) {
        while (count--) now();
    } else if (!strcmp(kind, "fstat")) {
        while (count--)
            if (fstat(file, &(struct stat){0}) != 0) err(1, "fstat");
    } else if (!strcmp(kind, "read") || !strcmp(kind, "write")) {
        transfer(file, count, kind[0] == 'w');
    } else {
        errx(2, "unknown kind %s", kind);
    }
}
