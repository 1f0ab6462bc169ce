// Limits bind the guest alone, and nothing outlives a run.
#include <csignal>

#include "sandbox/process_tree.hpp"
#include "tests/cli/run_helpers.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/processes.hpp"

using namespace reprise;

TEST_CASE("limits come from the file, and a flag overrides it") {
    const ScratchDirectory directory;
    const std::string file =
        directory.write("limits.conf", "\xef\xbb\xbfMem_MB = 64\r\nnofile=9\r\ncpu = 0100");
    CHECK(get_script_output({"--limit", "nofile=20", "--limits", file},
                            "ulimit -Sv; ulimit -Hv; ulimit -n; ulimit -t") == "65536\n65536\n20\n100\n");
}

TEST_CASE("the maximum and minimum limits that Linux supports work") {
    CHECK(get_script_output({"--limit", "mem_mb=8796093022207"}, "ulimit -v") == "9007199254739968\n");
    CHECK(get_script_output({"--limit", "nofile=4"}, "/bin/echo ran") == "ran\n");
    CHECK(run_reprise({"record", "--verify", "-o", "file", "--limit", "nofile=4", "/bin/true"}).status == 0);
}

TEST_CASE("an exec needs no free descriptor, and leaves none") {
    const std::string guest =
        compile_c_guest("int dup(int); int main(void) { return dup(0) != -1; }", {"-static"});
    CHECK(run_reprise({"run", "--verify", "--limit", "nofile=3", guest}).status == 0);
    CHECK(run_reprise({"record", "--verify", "-o", "file", "--limit", "nofile=3", guest}).status == 0);
    CHECK(get_script_output({"--limit", "nofile=20"},
                            "ulimit -Hn; awk '/open files/ { print $4, $5 }' /proc/$$/limits;"
                            "ulimit -Sn 21 2>&- || ulimit -n 3; exec " +
                                guest) == "20\n20 20\n");
}

TEST_CASE("under tight limits the guest has its whole budget, and Reprise keeps all output and logs") {
    const std::string guest = compile_c_guest(R"(
        #include <fcntl.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        static char block[4096];
        int main(void) {
            long mebibytes = 0, opened = 1, written = 0, size;
            signal(SIGXFSZ, SIG_IGN);
            for (int i = 0; i < 20000; i++) close(open("/etc/passwd", O_RDONLY));
            for (int i = 0; i < 1024; i++) write(1, block, sizeof block);
            int file = creat("big", 0666);
            while ((size = write(file, block, sizeof block)) > 0) written += size;
            while (open("/etc/passwd", O_RDONLY) >= 0) opened++;
            while (mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) mebibytes++;
            fprintf(stderr, "%ld files, %ld bytes, %s\n", opened, written,
                    mebibytes >= 28 && mebibytes < 32 ? "the memory that libc leaves" : "other memory");
        })");
    for (const bool lockdown : {false, true}) {
        const ScratchDirectory directory;
        const CommandResult result =
            run_reprise({"run", "--limit", "fsize_mb=1", "--limit", "nofile=8", "--limit", "mem_mb=32",
                         "--host-input-log", "side.log", guest},
                        {.cwd = directory.path(), .lockdown = lockdown});
        CHECK(result.err == "5 files, 1048576 bytes, the memory that libc leaves\n");
        CHECK(result.out.size() == 4 << 20);
        CHECK(directory.read("side.log").size() > 1 << 20);
        CHECK(contains(directory.read("side.log"), R"({"records":)"));
    }
}

TEST_CASE("nproc counts the guest's own processes, for root too") {
    const std::string guest = compile_c_guest(R"(
        #include <unistd.h>
        int main(void) {
            int ends[2], children = 0, child;
            pipe(ends);
            while (children < 20 && (child = fork()) > 0) children++;
            close(ends[1]);
            return child == 0 ? read(ends[0], ends, 1) : children;
        })");
    CHECK(run_reprise({"run", "--limit", "nproc=4", guest}).status == 3);
}

TEST_CASE("cpu ends a guest that computes for ever") {
    CHECK(run_reprise(make_run_arguments({"--limit", "cpu=1"}, "while :; do :; done")).status ==
          128 + SIGKILL);
}

TEST_CASE("a limit that cannot be set exits 125 with its own message") {
    const CommandResult result = run_reprise({"run", "--limit", "nofile=1099511627776", "echo", "ran"});
    CHECK(result.status == 125);
    CHECK(result.out.empty());
    CHECK(contains(result.err, "cannot set the limit nofile"));
}

TEST_CASE("no descendant outlives a run, even one that left the session and ignores signals") {
    const std::string daemon = compile_c_guest(R"(
        #include <signal.h>
        #include <unistd.h>
        int main(void) {
            char line;
            if (fork()) return read(0, &line, 1);
            setsid();
            for (int number = 1; number < 32; number++) signal(number, SIG_IGN);
            write(1, "ready\n", 6);
            for (;;) pause();
        })");
    for (const int signal : {0, SIGINT, SIGTERM, SIGKILL}) {
        CAPTURE(signal);
        RunningCommand reprise(make_reprise_command({"run", daemon}), {.keep_input = signal != 0});
        reprise.wait_for_stdout("ready\n");
        std::vector<WatchedProcess> tree;
        for (const pid_t process : list_descendants(reprise.get_pid())) tree.emplace_back(process);
        REQUIRE(tree.size() >= 3);
        if (signal != 0) reprise.send_signal(signal);
        CHECK(reprise.finish().status == (signal == 0 ? 0 : 128 + signal));
        for (const WatchedProcess& process : tree)
            CHECK((signal == SIGKILL ? process.wait_for_exit() : process.has_exited()));
    }
}

TEST_CASE("no descendant outlives a timeout") {
    // Each holds the lock until it dies, however far it got before time ran out.
    const ScratchDirectory directory;
    const std::string script =
        "exec 3>lock; flock 3; trap '' TERM; setsid sh -c 'while :; do sleep 1; done' & cat";
    CHECK(run_reprise(make_run_arguments({"--timeout", "1"}, script),
                      {.cwd = directory.path(), .keep_input = true})
              .status == 124);
    CHECK(run_native({"flock", "--nonblock", directory / "lock", "true"}).status == 0);
}
