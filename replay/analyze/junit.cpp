#include "replay/analyze/junit.hpp"

#include <expat.h>
#include <glob.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>

#include "base/files.hpp"
#include "replay/analyze/failure_target.hpp"

namespace reprise {
namespace {

class JunitParser {
public:
    explicit JunitParser(TestResults& results) : results_(results) {}

    // Keeps the test cases before the first error: a run that was cut off may leave a partial file.
    void parse(const std::string& xml) {
        const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr),
                                                                             XML_ParserFree);
        if (!parser) throw std::bad_alloc();
        XML_SetUserData(parser.get(), this);
        XML_SetElementHandler(
            parser.get(),
            [](void* self, const char* name, const char** attributes) {
                static_cast<JunitParser*>(self)->start_element(name, attributes);
            },
            [](void* self, const char* name) { static_cast<JunitParser*>(self)->end_element(name); });
        XML_SetCharacterDataHandler(parser.get(), [](void* self, const char* text, int size) {
            static_cast<JunitParser*>(self)->add_text({text, static_cast<size_t>(size)});
        });
        XML_Parse(parser.get(), xml.data(), static_cast<int>(std::min<size_t>(xml.size(), INT32_MAX)), 1);
    }

private:
    struct TestCase {
        std::string name;
        bool is_skipped = false;
        bool fails = false;
        std::string failure_text;
    };

    // A test that passed only on a retry has failed once.
    static bool is_failure(std::string_view element) {
        constexpr auto names = std::to_array<std::string_view>(
            {"failure", "error", "flakyFailure", "flakyError", "rerunFailure", "rerunError"});
        return std::ranges::contains(names, element);
    }

    static std::string_view get_attribute(const char** attributes, std::string_view name) {
        for (; *attributes != nullptr; attributes += 2)
            if (attributes[0] == name) return attributes[1];
        return {};
    }

    void start_element(std::string_view element, const char** attributes) {
        if (element == "testcase") {
            const std::string_view status = get_attribute(attributes, "status");
            test_ = {std::string(get_attribute(attributes, "classname"))
                         .append("::")
                         .append(get_attribute(attributes, "name")),
                     status == "notrun" || status == "disabled", status == "fail"};
        } else if (test_ && element == "skipped") {
            test_->is_skipped = true;
        } else if (test_ && is_failure(element)) {
            test_->fails = is_in_failure_ = true;
        }
    }

    void end_element(std::string_view element) {
        if (is_failure(element)) is_in_failure_ = false;
        if (element != "testcase" || !test_) return;
        static const Pattern source_location(R"([\w./-]+\.[a-z]+:\d+)", "source location");
        if (test_->fails) {
            results_[test_->name] = {true, source_location.find_match(test_->failure_text)};
        } else if (!test_->is_skipped) {
            results_.try_emplace(test_->name);
        }
        test_.reset();
    }

    void add_text(std::string_view text) {
        constexpr size_t max_size = 64 << 10;
        if (test_ && is_in_failure_ && test_->failure_text.size() < max_size) test_->failure_text += text;
    }

    TestResults& results_;
    std::optional<TestCase> test_;
    bool is_in_failure_ = false;
};

std::map<std::string, FileKey> list_matching_files(std::string pattern) {
    constexpr std::string_view any_directories = "{,*/,*/*/,*/*/*/,*/*/*/*/,*/*/*/*/*/,*/*/*/*/*/*/}";
    for (size_t index = 0; (index = pattern.find("**/")) != std::string::npos;)
        pattern.replace(index, 3, any_directories);
    glob_t matches{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, ::globfree);
    ::glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &matches);
    std::map<std::string, FileKey> files;
    for (const char* path : std::span(matches.gl_pathv, matches.gl_pathc))
        if (struct stat status{}; ::stat(path, &status) == 0 && S_ISREG(status.st_mode))
            files[path] = FileKey::from_stat(status);
    return files;
}

}  // namespace

JunitFiles::JunitFiles(std::string pattern)
    : pattern_(std::move(pattern)), initial_files_(list_matching_files(pattern_)) {}

TestResults JunitFiles::read_results() const {
    TestResults results;
    for (const auto& [path, key] : list_matching_files(pattern_))
        if (const auto initial = initial_files_.find(path);
            initial == initial_files_.end() || initial->second != key)
            JunitParser(results).parse(try_read_file(path).value_or(""));
    return results;
}

}  // namespace reprise
