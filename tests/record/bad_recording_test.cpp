// Recordings that are cut, damaged, newer or hostile, each made here from a good one.
#include "tests/record/record_fixture.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

// Packs a recording anew, after the Python in its second argument has changed `entries`.
constexpr const char* repacker = R"(
import io, subprocess, sys, tarfile
path, change = sys.argv[1:]
old = tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["zstd", "-dcq", path])))
entries = [[info, old.extractfile(info).read() if info.isfile() else b""] for info in old]
def named(end): return next(entry for entry in entries if entry[0].name.endswith(end))
def add(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items(): setattr(info, field, value)
    entries.insert(-1, [info, data])
exec(change)
packed = io.BytesIO()
with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as new:
    for info, data in entries:
        info.size = len(data)
        new.addfile(info, io.BytesIO(data))
subprocess.run(["zstd", "-q1f", "-o", path], input=packed.getvalue(), check=True)
)";

class ValidRecording : public RecordFixture {
public:
    ValidRecording() {
        work_directory.write("input", "as recorded\n");
        REQUIRE(record({"cat", "input"}).status == 0);
    }

    void repack(const std::string& change) const {
        const CommandResult result = run_native({"python3", "-SI", "-c", repacker, recording_path, change});
        REQUIRE_MESSAGE(result.status == 0, result);
    }

    void check_refused(std::string_view why, const Arguments& options = {}) const {
        const CommandResult refused = replay_isolated(options);
        INFO(refused);
        CHECK(refused.status == 125);
        CHECK(refused.out == "");
        CHECK(contains(refused.err, recording_path));
        CHECK(contains(refused.err, why));
    }
};

}  // namespace

TEST_CASE("a recording that is cut short or damaged is refused") {
    const ValidRecording good;
    const std::string bytes = good.output_directory.read("recording");
    for (const size_t size : {size_t{0}, size_t{3}, size_t{100}, bytes.size() / 2, bytes.size() - 1}) {
        good.output_directory.write("recording", bytes.substr(0, size));
        good.check_refused("is truncated");
    }
    for (const size_t offset : {bytes.size() / 2, bytes.size() - 1}) {
        std::string flipped = bytes;
        flipped[offset] ^= 1;
        good.output_directory.write("recording", flipped);
        good.check_refused("is damaged");
    }
    good.output_directory.write("recording", "#!/bin/sh\n");
    good.check_refused("is not a Reprise recording");
}

TEST_CASE("a recording that is not what this release writes is refused") {
    const ValidRecording good;
    const std::string bytes = good.output_directory.read("recording");
    const std::string external_directory = good.output_directory / "escaped";
    const std::vector<std::pair<std::string, std::string>> changes_and_reasons{
        {"named('format')[1] = b'reprise recording 999\\n'", "a newer Reprise is required"},
        {"del entries[0]", "is not a Reprise recording"},
        {"del entries[-1]", "the run's end record is missing"},
        {"named('start')[1] = named('start')[1][:20]", "is damaged"},
        {"entries.remove(named('schedule/0'))", "is damaged"},
        {"named('schedule/0')[1] += b'x'", "trailing data after the content of schedule"},
        {"named('log/0')[0].name = 'log/1'", "unexpected entry log/1"},
        {"named('start')[1] = named('start')[1].replace(b'\\6popcnt', b'\\6avx999')",
         "this CPU lacks avx999"},
        {"add('" + external_directory + "', b'x')", "has a path outside the archive"},
        {"add('files/1/" + std::string("../../../../../../../..") + external_directory + "', b'x')",
         "has a path outside the archive"},
        {"add('files/900/x', type=tarfile.SYMTYPE, linkname='" + external_directory +
             "'); add('files/900/x', b'x')",
         "is not a regular file"},
        {"add('files/900/x', type=tarfile.LNKTYPE, linkname='" + external_directory + "')",
         "which is not an earlier entry"},
        {"add('files/900/x', type=tarfile.FIFOTYPE)", "is not a regular file"},
    };
    for (const auto& [change, reason] : changes_and_reasons) {
        good.output_directory.write("recording", bytes);
        good.repack(change);
        good.check_refused(reason);
        CHECK(!good.output_directory.exists("escaped"));
    }
}

TEST_CASE("a bound stops a recording that unpacks without end") {
    const ValidRecording good;
    SUBCASE("an entry that says so") {
        const CommandResult made = run_native(
            make_shell_command("cd " + good.output_directory.path() +
                               "; tar -xf recording format start; mkdir -p files/1; truncate -s 1T files/1/x;"
                               "tar -cf - format start files/1/x | head -c 1000000 | zstd -qf -o recording"));
        REQUIRE(made.status == 0);
        good.check_refused("unpacks to more than the limit");
    }
    SUBCASE("zeros after the last entry") {
        run_native(make_shell_command("head -c 40000000 /dev/zero | zstd -q >> " + good.recording_path));
        good.check_refused("unpacks to more than the limit of 20000000 bytes",
                           {"--unpack-bytes", "20000000"});
    }
    SUBCASE("many links to one large file") {
        good.repack(
            "for n in range(900, 999): add(f'files/{n}/x', type=tarfile.LNKTYPE, "
            "linkname=named('libc.so.6')[0].name)");
        good.check_refused("unpacks to more than the limit", {"--unpack-bytes", "20000000"});
    }
}

TEST_CASE("a replay checks each event") {
    const ValidRecording good;
    SUBCASE("a file has other bytes") { good.repack("named('/input')[1] = b'as tampered\\n'"); }
    SUBCASE("syscall results are missing") {
        good.repack("named('answers/0')[1] = named('answers/0')[1][:2000]");
    }
    const CommandResult replayed = good.replay_isolated();
    INFO(replayed);
    CHECK(replayed.status == 1);
    CHECK(contains(replayed.err, "The replay diverges from the recording at event"));
}

TEST_CASE("the sample of format 1 still replays") {
    const ScratchDirectory directory;
    const CommandResult replayed = run_reprise(
        {"replay", get_fixture_path("samples/recording-1.tar.zst"), "--log-file", directory / "log"});
    INFO(replayed);
    CHECK(replayed.status == 3);
    CHECK(replayed.out == "a sample input\n");
    CHECK(
        contains(run_reprise({"log-diff", directory / "log"}).out, R"(open("/tmp/sample/input", O_RDONLY)"));
}

TEST_CASE("a recording of format 1 replays the system calls that have since been corrected") {
    const CommandResult replayed =
        run_reprise({"replay", get_fixture_path("samples/recording-1-corrections.tar.zst")});
    INFO(replayed);
    CHECK(replayed.status == 0);
    CHECK(replayed.out == "1048576 0 -22 0 2048 35006000 0 -14 1 -1 -3 -38 -22 -1 -38 -18 1 36000 ");
}

TEST_CASE("the sample of format 2 replays its results and its measured times") {
    const CommandResult replayed = run_reprise({"replay", get_fixture_path("samples/recording-2.tar.zst")});
    INFO(replayed);
    CHECK(replayed.status == 0);
    CHECK(replayed.out == "0 0 -22 0 0 56855329 1 0 3 0 5000000 -14 -14 0 0 0 -13 66650786 ");
}

TEST_CASE("process sizes in a recording do not depend on the size of this release's stub") {
    const CommandResult replayed =
        run_reprise({"replay", get_fixture_path("samples/recording-1-statm.tar.zst")});
    INFO(replayed);
    CHECK(replayed.status == 3);
    CHECK(replayed.out == "1253 1253 0 3 0 290 0\n");
}

}  // namespace reprise
