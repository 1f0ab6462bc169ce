// The fresh entropy of `record` and `--network host`.
#include <algorithm>

#include "detcore/abi/chacha20.hpp"
#include "tests/cli/run_helpers.hpp"
#include "tests/support/json.hpp"

namespace reprise {

TEST_CASE("the ChaCha20 block function matches RFC 8439, section 2.3.2") {
    EntropyKey key;
    std::ranges::generate(key, [next = uint8_t{0}]() mutable { return next++; });
    CHECK(generate_chacha20_block(key, 0x09000000'00000001, 0x4a000000) ==
          ChaChaBlock{0xe4e7f110, 0x15593bd1, 0x1fdd0f50, 0xc47120a3, 0xc7f4d1c7, 0x0368c033, 0x9aaa2204,
                      0x4e6cd4c3, 0x466482d2, 0x09aa9f07, 0x05d7c214, 0xa2028bd9, 0xd19c12b5, 0xb94e16de,
                      0xe883d0cb, 0x4e3c50a2});
}

TEST_CASE("record and --network host have fresh entropy unless a seed is given") {
    const auto draw_bytes = [](const Arguments& arguments) {
        const CommandResult result = run_reprise(arguments + Arguments{"--", "od", "-N100", "/dev/urandom"});
        CHECK_MESSAGE(result.status == 0, result);
        return result.out;
    };
    const std::string seeded_bytes = draw_bytes({"run"});
    for (const Arguments& mode : {Arguments{"run", "--network=host"}, Arguments{"record", "-o", "file"}}) {
        CHECK(draw_bytes(mode) != draw_bytes(mode));
        CHECK(draw_bytes(mode + Arguments{"--verify"}) != seeded_bytes);
        CHECK(draw_bytes(mode + Arguments{"--seed", "0"}) == seeded_bytes);
    }
}

TEST_CASE("the verdict has no seed for fresh entropy") {
    const auto get_verdict_seed = [](const Arguments& options) {
        const ScratchDirectory directory;
        run_reprise(Arguments{"run", "--verify", "--verify-json", directory / "verdict"} + options +
                    Arguments{"true"});
        return get_json_value(directory.read("verdict"), "/seed");
    };
    CHECK(get_verdict_seed({}) == "0");
    CHECK(get_verdict_seed({"--network=host"}) == "null");
    CHECK(get_verdict_seed({"--network=host", "--seed=7"}) == "7");
}

TEST_CASE("analyze --network host has fresh entropy unless it is asked to vary entropy") {
    const std::string seeded_bytes = run_reprise({"run", "od", "-N16", "-An", "/dev/urandom"}).out;
    const auto sees_seeded_bytes = [&](const Arguments& options) {
        const CommandResult result =
            run_reprise(Arguments{"analyze", "--network=host", "--seeds", "1..1", "--target-stdout",
                                  seeded_bytes.substr(0, seeded_bytes.find('\n'))} +
                        options + Arguments{"--", "od", "-N16", "-An", "/dev/urandom"});
        CHECK_MESSAGE(result.status <= 1, result);
        return result.status == 1;
    };
    CHECK_FALSE(sees_seeded_bytes({}));
    CHECK(sees_seeded_bytes({"--vary", "entropy"}));
}

TEST_CASE("only the recording stores the entropy key") {
    const ScratchDirectory directory;
    const CommandSetup setup{.cwd = directory.path()};
    REQUIRE(run_reprise({"record", "-o", "recording", "--log-file", "log", "--record-preemptions-to",
                         "schedule", "--", "od", "-N8", "/dev/urandom"},
                        setup)
                .status == 0);
    const CommandResult search = run_native({"python3", "-c", R"(
import subprocess
def decompress(name):
    data = open(name, 'rb').read()
    offset, frames = data.index(b'\n') + 5, b''
    while offset < len(data):
        size = int.from_bytes(data[offset:offset + 4], 'little')
        frames += data[offset + 4:offset + 4 + size]
        offset += 4 + size
    return subprocess.check_output(['zstd', '-dc'], input=frames)
start = subprocess.check_output(['tar', '--zstd', '-xOf', 'recording', 'start'])
print(start[-33], [start[-32:] in decompress(name) for name in ('log', 'schedule')])
)"},
                                            setup);
    CHECK_MESSAGE(search.out == "1 [False, False]\n", search);
}

}  // namespace reprise
