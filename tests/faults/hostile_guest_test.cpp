// Whatever a guest does, Reprise reports it and exits cleanly. These guests never run as root.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include "detcore/abi/segment_state.hpp"
#include "tests/faults/long_mode.hpp"
#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"
#include "tracer/stub/layout.h"

namespace reprise {
namespace {

CommandResult verify_locked_down(Arguments arguments) {
    arguments.insert(arguments.begin(), {"run", "--verify"});
    return run_reprise(arguments, {.lockdown = true, .timeout = std::chrono::seconds(30)});
}

// A crash of Reprise and one of its guest give the same status, but only Reprise gives a verdict.
bool has_verdict(const CommandResult& result) {
    return result.err.starts_with(":: ") || contains(result.err, "\n:: ");
}

TEST_CASE("a bad pointer gets the same errno as on Linux") {
    const std::string guest = compile_guest("faults/bad_pointers.c");
    const CommandResult native = run_native({guest}, {.lockdown = true});
    REQUIRE(contains(native.out, "uname(bad): Bad address"));
    for (const Arguments& arguments : {Arguments{guest}, Arguments{"--no-patching", guest}}) {
        const CommandResult result = verify_locked_down(arguments);
        INFO(result.err);
        CHECK(result.status == 0);
        CHECK(result.out == native.out);
    }
}

TEST_CASE("a guest that closes every descriptor goes on") {
    const CommandResult result = verify_locked_down({compile_c_guest(R"(
        #include <fcntl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            for (int fd = 0; fd < 1024; fd++) close(fd);
            syscall(SYS_close_range, 0, ~0U, 0);
            if (creat("first", 0666) != 0 || close(0) != 0) return 1;
            execl("/bin/sh", "sh", "-c", "sleep 1; test -e first && exit 42", NULL);
        })")});
    CAPTURE(result);
    CHECK(result.status == 42);
    CHECK(contains(result.err, ":: Success"));
}

TEST_CASE("a guest that unmaps the stub is refused by name") {
    for (const char* attack :
         {"munmap(stub, 4096)", "munmap(stub - (1L << 30), 1L << 32)", "mprotect(stub, 4096, PROT_NONE)",
          "mmap(stub, 4096, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)",
          "mremap(stub, 4096, 8192, MREMAP_MAYMOVE)", "munmap(low_pool, 1 << 22)", "shmdt(stub)",
          "madvise(state, 1 << 28, MADV_REMOVE)", "madvise(stub, 1 << 22, MADV_DONTFORK)"}) {
        const std::string guest =
            compile_c_guest(fmt::format(R"(
            #define _GNU_SOURCE
            #include <sys/mman.h>
            #include <sys/shm.h>
            #include <sys/wait.h>
            #include <unistd.h>
            int main(void) {{
                char *stub = (char *){}, *state = stub + {}, *low_pool = (char *){};
                {};
                if (fork() == 0) return getpid() == 0;
                return wait(0) < 0 || write(1, "unharmed\n", 9) < 0;
            }})",
                                        STUB_BASE, STUB_STATE_OFFSET, STUB_LOW_POOL, attack),
                            {"-no-pie"});
        const CommandResult result = verify_locked_down({guest});
        INFO(std::string(attack), "\n", result);
        CHECK(has_verdict(result));
        if (result.out == "unharmed\n") continue;
        CHECK(result.status == 122);
        CHECK(contains(result.err, "stub"));
    }
}

TEST_CASE("no content of the shared state crashes or hangs Reprise") {
    struct Region {
        size_t offset;
        size_t size;
    };
    const std::vector<Region> regions{
        {0, offsetof(SharedState, cpuid_results)},
        {offsetof(SharedState, draft), sizeof(EventRecord)},
        {offsetof(SharedState, upcall), offsetof(Upcall, path) + 8},
        {offsetof(SharedState, exec), offsetof(PendingExec, shebang_args) + 8},
        {offsetof(SharedState, ring), offsetof(EventRing, expected)},
        {offsetof(SharedState, ring) + offsetof(EventRing, bytes), 4 * sizeof(EventRecord)},
        {offsetof(SharedState, closed), 16},
        {offsetof(SharedState, woken), 16},
        {offsetof(SharedState, futex_waiters), 3 * sizeof(FutexWaiter)},
        {offsetof(SharedState, threads), 4 * sizeof(ThreadState)},
        {offsetof(SharedState, processes), 3 * sizeof(ProcessState)},
        {offsetof(SharedState, tables), 3 * sizeof(DescriptorTable)},
        {offsetof(SharedState, chunks), 3 * sizeof(DescriptorChunk)},
        {offsetof(SharedState, descriptions), 10 * sizeof(FileDescription)},
        {offsetof(SharedState, inodes), 64},
        {offsetof(SharedState, inodes) + offsetof(InodeTable, entries), 10 * sizeof(Inode)},
    };
    const std::string guest = compile_guest("faults/scribble.c");
    for (long seed = 0; seed < select_by_mode(48, 1600); ++seed) {
        const Region& region = regions[static_cast<size_t>(seed) % regions.size()];
        const Arguments command{"--timeout=1", guest, std::to_string(seed),
                                std::to_string(STUB_BASE + STUB_STATE_OFFSET + region.offset),
                                std::to_string(region.size)};
        INFO("scribble ", command[2], " ", command[3], " ", command[4]);
        const CommandResult result = verify_locked_down(command);
        CAPTURE(result);
        CHECK((has_verdict(result) || (result.status == 125 && contains(result.err, "reprise: "))));
    }
}

TEST_CASE("a list that claims to be longer than it can be does not hang Reprise") {
    constexpr size_t length = offsetof(SegmentState, sockets) + offsetof(SocketTable, passed);
    const CommandResult result =
        verify_locked_down({compile_c_guest(fmt::format(R"(
        #include <sys/socket.h>
        int main(void) {{
            socket(AF_UNIX, SOCK_STREAM, 0);
            *(unsigned *){} = -1;
        }})",
                                                        STUB_BASE + STUB_STATE_OFFSET + length))});
    CAPTURE(result);
    CHECK(has_verdict(result));
}

TEST_CASE("a guest with more open files than the stated limit is refused by name") {
    const CommandResult result = verify_locked_down({compile_c_guest(R"(
        #include <fcntl.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            for (int generation = 0; generation < 140; generation++) {
                for (int i = 0; i < 1000; i++) open("/dev/null", O_RDONLY);
                if (fork() != 0) return wait(0) < 0;
                closefrom(3);
            }
        })")});
    CAPTURE(result);
    CHECK(result.status == 122);
    CHECK(contains(result.err, "131,071"));
}

TEST_CASE("forking without end stays within nproc") {
    // The shared count also keeps the machine safe if the limit should fail.
    const CommandResult result = verify_locked_down({"--limit", "nproc=20", compile_c_guest(R"(
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            int *alive = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
            int first = getpid();
            for (long tries = 0; *alive < 200; tries++) {
                if (fork() > 0) ++*alive;
                if (getpid() == first && tries == 100) break;
                usleep(100000);
            }
            printf("%d\n", *alive + 1);
        })")});
    CAPTURE(result);
    CHECK(result.out == "20\n");
    CHECK(contains(result.err, "outlived the command"));
    CHECK(contains(result.err, ":: Success"));
}

}  // namespace
}  // namespace reprise
