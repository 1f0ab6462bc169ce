// Large sizes verify too. The long form also runs a tenth of each, prints the costs and bounds the memory.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include <sstream>

#include "tests/faults/long_mode.hpp"
#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

// In the scripts, $n is the size and $grow is fixtures/faults/grow.c.
struct ScalingCase {
    std::string name;
    long quick_size;
    long long_size;
    std::string preparation;
    std::string guest;
    std::string check = "cat";  // reads the guest's output, and prints the size
};

struct VerificationCost {
    double seconds = 0;  // of CPU time, which a busy machine changes less than real time
    double mebibytes = 0;
};

// The memory is the peak of the largest process.
const char* const cost_meter = R"(
    #include <stdio.h>
    #include <sys/resource.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        struct rusage used;
        if (fork() == 0) return execv(argv[1], argv + 1);
        wait4(-1, NULL, 0, &used);
        fprintf(stderr, "cost %f %f\n", used.ru_utime.tv_sec + used.ru_stime.tv_sec +
                (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6, used.ru_maxrss / 1024.0);
    })";

VerificationCost verify_at(const ScalingCase& scaling_case, long size) {
    const std::string script =
        fmt::format(R"(export n={} grow={}; ({}) >/dev/null; "$@" | {})", size,
                    compile_guest("faults/grow.c"), scaling_case.preparation, scaling_case.check);
    const CommandResult result =
        run_native({"sh", "-c", script, "sh", compile_c_guest(cost_meter), get_reprise_path(), "run",
                    "--verify", "-e", "n", "-e", "grow", "sh", "-c", scaling_case.guest},
                   {.timeout = std::chrono::minutes(15)});
    CAPTURE(result);
    CHECK(result.out == fmt::format("{}\n", size));
    CHECK(contains(result.err, ":: Success"));
    VerificationCost cost;
    std::istringstream(result.err.substr(result.err.rfind("cost ") + 5)) >> cost.seconds >> cost.mebibytes;
    return cost;
}

TEST_CASE("large sizes verify, in memory that grows no faster") {
    const std::vector<ScalingCase> scaling_cases{
        {"files made", 2000, 200'000, ":", "$grow make_file $n"},
        {"files opened", 2000, 200'000, "$grow make_file $n", "$grow open_file $n"},
        {"files removed", 2000, 200'000, "$grow make_file $n", "find . -type f -print -delete", "wc -l"},
        {"sequential processes", 300, 10'000, ":", "$grow run_process $n"},
        {"concurrent processes", 300, 10'000, ":", "$grow keep_process $n"},
        {"threads", 200, 1000, ":", "$grow keep_thread $n"},
        {"bytes of output", 50'000'000, 5'000'000'000, ":", "head -c $n /dev/zero", "wc -c"},
        {"bytes of a file with one changed", 10'000'000'000, 10'000'000'000, "truncate -s $n f",
         "printf x | dd of=f bs=1 seek=$((n / 2)) conv=notrunc status=none; stat -c %s f"},
    };
    for (const ScalingCase& scaling_case : scaling_cases) {
        SUBCASE(scaling_case.name.c_str()) {
            const long size = select_by_mode(scaling_case.quick_size, scaling_case.long_size);
            const VerificationCost large = verify_at(scaling_case, size);
            if (!is_long_mode()) continue;
            const VerificationCost small = verify_at(scaling_case, size / 10);
            fmt::print("{} {}: {:.2f} s, {:.0f} MiB; a tenth of them: {:.2f} s, {:.0f} MiB\n", size,
                       scaling_case.name, large.seconds, large.mebibytes, small.seconds, small.mebibytes);
            std::fflush(stdout);
            constexpr double about_ten = 15;
            CHECK(large.mebibytes <= about_ten * small.mebibytes);
        }
    }
}

}  // namespace
}  // namespace reprise
