// The streams and the exit status of a run.
#include <elf.h>

#include <csignal>

#include "tests/cli/run_helpers.hpp"
#include "tests/support/fixtures.hpp"

using namespace reprise;

TEST_CASE("the streams pass byte for byte, and the status is the guest's") {
    const std::string input("\0\xff\r\n\x1b no newline", 16);
    for (const bool lockdown : {false, true}) {
        const CommandResult result =
            run_reprise(make_run_arguments({fixed_epoch_flag}, "cat; printf '\\033' >&2; exit 42"),
                        {.input = input, .lockdown = lockdown});
        CHECK(result.out == input);
        CHECK(result.err == "\x1b" + timing_hint_line);
        CHECK(result.status == 42);
    }
    CHECK(run_reprise(make_run_arguments({}, "kill -USR1 $$")).status == 128 + SIGUSR1);
}

TEST_CASE("a command that is not found exits 127, and one that cannot be run 126") {
    const ScratchDirectory directory;
    directory.write("plain", "", 0644);
    const CommandResult missing = run_reprise({"run", "no-such\ncommand"});
    CHECK(missing.status == 127);
    CHECK(contains(missing.err, "no-such\\ncommand"));
    CHECK(run_reprise({"run", directory / "plain"}).status == 126);
    CHECK(run_reprise({"run", directory.path()}).status == 126);
}

TEST_CASE("a 32-bit program is refused by name, and a 32-bit loader only fails, as ldd expects") {
    const ScratchDirectory directory;
    const auto run_image = [&](Elf32_Half type) {
        const Elf32_Ehdr header{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS32}, .e_type = type};
        directory.write("old", std::string(reinterpret_cast<const char*>(&header), sizeof header), 0755);
        const CommandResult result = run_reprise({"run", "bash", "-c", directory / "old" + " || exit 3"});
        CHECK(contains(result.err, "/old is a 32-bit program"));
        return result.status;
    };
    CHECK(run_image(ET_EXEC) == 122);
    CHECK(run_image(ET_DYN) == 3);
}

TEST_CASE("a directory in PATH that may not be entered does not hide that a command is missing") {
    const ScratchDirectory directory;
    const std::string closed = directory.make_directory("closed");
    run_native({"chmod", "0", closed});
    CHECK(run_reprise({"run", "no-such-command"}, {.lockdown = true, .environment = {"PATH=" + closed}})
              .status == 127);
}

TEST_CASE("--timeout exits 124 for a guest blocked on external I/O") {
    const CommandResult result = run_reprise({"run", "--timeout", "0.2", "cat"}, {.keep_input = true});
    CHECK(result.status == 124);
    CHECK(result.err.starts_with("reprise: "));
}

TEST_CASE("--output-bytes keeps the output up to the bound and exits 123; there is none by default") {
    const CommandResult result = run_reprise({"run", "--output-bytes", "7", "yes"});
    CHECK(result.status == 123);
    CHECK(result.out == "y\ny\ny\ny");
    CHECK(contains(result.err, "output limit"));
    CHECK(get_script_output({"--output-bytes", "3"}, "echo ok") == "ok\n");
    CHECK(get_script_output({}, "head -c 3000000 /dev/zero").size() == 3'000'000);
}

TEST_CASE("--memory-bytes exits 123") {
    const std::string hog = compile_c_guest(R"(
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        int main(void) { return read(0, memset(malloc(64 << 20), 1, 64 << 20), 1); })");
    const CommandResult result =
        run_reprise({"run", "--memory-bytes", "50000000", hog}, {.keep_input = true});
    CHECK(result.status == 123);
    CHECK(contains(result.err, "memory limit"));
}

TEST_CASE("a closed output pipe ends the run as SIGPIPE would") {
    const CommandResult result =
        run_native({"bash", "-c", "$0 run yes | head -1; echo ${PIPESTATUS[0]}", get_reprise_path()});
    CHECK(result.out == "y\n141\n");
}

TEST_CASE("output that cannot be stored is an error, and closed streams are not") {
    const CommandResult full = run_native({"sh", "-c", "$0 run echo lost >/dev/full", get_reprise_path()});
    CHECK(full.status == 125);
    CHECK(contains(full.err, "No space left"));
    CHECK(run_native({"sh", "-c", "$0 run sh -c 'cat; echo; exit 3' <&- >&- 2>&-", get_reprise_path()})
              .status == 3);
}

TEST_CASE("a run that times out on a FIFO of the host's says so") {
    const CommandResult result =
        run_native({"sh", "-c", "mkfifo q; $0 run --timeout 2 cat q", get_reprise_path()});
    CHECK(result.status == 124);
    CHECK(contains(result.err, "waiting for a host FIFO"));
}

TEST_CASE("a deadlock exits 121 and says what each thread waits for") {
    const CommandResult result = run_reprise(make_run_arguments({}, "mkfifo never; cat never & wait"));
    CAPTURE(result);
    CHECK(result.status == 121);
    CHECK(contains(result.err, "thread 5000001 of"));
    CHECK(contains(result.err, "thread 5000003 of `cat never` waits"));
}

TEST_CASE("io_uring and rseq report that they are unavailable") {
    const std::string program =
        "import ctypes, errno; libc = ctypes.CDLL(None, use_errno=True)\n"
        "for call in 425, 334: print(libc.syscall(call, 0, 0, 0, 0), errno.errorcode[ctypes.get_errno()])";
    CHECK(run_reprise({"run", "/usr/bin/python3", "-c", program}).out == "-1 ENOSYS\n-1 ENOSYS\n");
}
