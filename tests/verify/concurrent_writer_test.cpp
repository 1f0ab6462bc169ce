// Random guests share files with a random host writer. A verification must leave the files as one native run
// with the same writer does.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstring>

#include "base/files.hpp"
#include "tests/support/property.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

const Names shared_file_names{"a", "b", "c"};
const Names guest_writes{
    "echo guest >>{}",
    "echo 'guest replaces the whole content' >{}",
    "printf G 1<>{}",
    "truncate -s 40 {}",
    R"(python3 -ISc 'import mmap; f = open("{}", "r+"); mmap.mmap(f.fileno(), 0)[1] = 77')",
};
const Names unrelated_guest_calls{"touch -h unrelated", R"(perl -e 'truncate "unrelated", 9999')",
                                  "cp a copy; rm copy"};

enum class WriteMethod : uint8_t { overwrite, append, mapping };

// Writes on construction. If `stays_attached`, it holds its descriptor or mapping until destruction.
class HostWriter {
public:
    HostWriter(const std::string& path, WriteMethod method, bool stays_attached)
        : fd_(open_file(path, O_RDWR | (method == WriteMethod::append ? O_APPEND : 0))) {
        if (method == WriteMethod::mapping) {
            mapping_ = ::mmap(nullptr, 4, PROT_READ | PROT_WRITE, MAP_SHARED, fd_.get(), 0);
            if (mapping_ == MAP_FAILED) RC_FAIL("mmap failed");
            std::memcpy(mapping_, "HOST", 4);
            fd_.reset();
        } else {
            write_all(fd_.get(), "HOST", path);
        }
        if (!stays_attached) detach_file();
    }
    HostWriter(const HostWriter&) = delete;
    HostWriter& operator=(const HostWriter&) = delete;
    ~HostWriter() { detach_file(); }

private:
    void detach_file() {
        fd_.reset();
        if (mapping_ != nullptr) ::munmap(std::exchange(mapping_, nullptr), 4);
    }

    UniqueFd fd_;
    void* mapping_ = nullptr;
};

TEST_CASE("undo never destroys what a concurrent host process wrote") {
    const std::string preparation = "for f in a b c; do echo 'original text' >$f; done; : >unrelated";
    int conflict_count = 0;
    int repeat_count = 0;
    const auto property = [&] {
        const std::string host_file = *rc::gen::elementOf(shared_file_names);
        const auto method =
            *rc::gen::element(WriteMethod::overwrite, WriteMethod::append, WriteMethod::mapping);
        const bool stays_attached = *rc::gen::element(false, true);
        bool is_shared = false;
        const auto generate_write = [&] {
            const std::string file = *rc::gen::elementOf(shared_file_names);
            is_shared |= file == host_file;
            return fmt::format(fmt::runtime(*rc::gen::elementOf(guest_writes)), file) + "\n";
        };
        std::string before = generate_write();
        before += generate_write();
        const bool must_conflict = is_shared;
        const std::string after = generate_write() + *rc::gen::elementOf(unrelated_guest_calls);

        const VerifyFixture native(preparation + "\n" + before);
        const HostWriter native_writer(native.get_directory() / host_file, method, false);
        native.run_on_host(after);

        const VerifyFixture fixture(preparation);
        RunningCommand command(fixture.make_verify_command(before + "pause\n" + after), fixture.make_setup());
        fixture.wait_for_pause(1);
        const HostWriter writer(fixture.get_directory() / host_file, method, stays_attached);
        const VerifyResult finding = fixture.parse_result(command.finish());
        RC_LOG() << before << "pause\n" << after << "\n" << finding;

        for (const std::string& file : shared_file_names)
            RC_ASSERT(fixture.get_directory().read(file) == native.get_directory().read(file));
        const bool has_conflict = finding.get_json("/verdict") == "no_result";
        RC_ASSERT(has_conflict == (must_conflict || (is_shared && stays_attached)));
        ++(has_conflict ? conflict_count : repeat_count);
    };
    CHECK(check_property(property, 40));
    CHECK(conflict_count >= 8);
    CHECK(repeat_count >= 8);
}

TEST_CASE("setting the times of one file does not explain a host edit of another that the guest made") {
    const VerifyFixture fixture("touch unrelated");
    const VerifyResult finding =
        fixture.verify("echo 'guest output' >f; pause; touch -h unrelated",
                       {"sleep 0.05; echo host >f"});  // mtimes lag by up to a clock tick
    CAPTURE(finding);
    CHECK(finding.get_json("/verdict") == "no_result");
    CHECK(fixture.get_directory().read("f") == "host\n");
}

}  // namespace
}  // namespace reprise
