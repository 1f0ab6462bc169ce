// Reads side logs and sets. Unknown keys are passed over, so that later releases may add some.
#include <simdjson.h>

#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "hostinput/input_set.hpp"

namespace reprise {
namespace {

using JsonObject = simdjson::dom::object;

template <typename T>
std::optional<T> get_optional_member(JsonObject object, std::string_view key) {
    simdjson::dom::element element;
    if (object[key].get(element) != simdjson::SUCCESS || element.is_null()) return std::nullopt;
    T value{};
    if (element.get(value) != simdjson::SUCCESS) fail("\"{}\" has the wrong type", key);
    return value;
}

template <typename T>
T get_required_member(JsonObject object, std::string_view key) {
    const std::optional<T> value = get_optional_member<T>(object, key);
    if (!value) fail("\"{}\" is missing", key);
    return *value;
}

template <typename T>
T get_narrow_member(JsonObject object, std::string_view key) {
    const auto value = get_required_member<int64_t>(object, key);
    if (!std::in_range<T>(value)) fail("\"{}\" is out of range", key);
    return static_cast<T>(value);
}

std::string get_path_member(JsonObject object, std::string_view key) {
    const auto hex = get_optional_member<std::string_view>(object, "path_hex");
    if (!hex) return std::string(get_required_member<std::string_view>(object, key));
    std::optional<std::string> bytes = from_hex(*hex);
    if (!bytes) fail("\"path_hex\" is not hexadecimal");
    return std::move(*bytes);
}

HostInput parse_host_input(JsonObject object) {
    HostInput input{
        get_path_member(object, "path"),
        {get_required_member<uint64_t>(object, "dev"), get_required_member<uint64_t>(object, "ino"),
         get_required_member<uint64_t>(object, "size"), get_required_member<int64_t>(object, "mtime_sec"),
         get_narrow_member<uint32_t>(object, "mtime_nsec")}};
    if (const auto hex = get_optional_member<std::string_view>(object, "content")) {
        input.content = digest_from_hex(*hex);
        if (!input.content) fail("\"content\" is not a SHA-256 digest");
    }
    return input;
}

void add_log_line(HostInputLog& log, JsonObject line) {
    if (const auto records = get_optional_member<uint64_t>(line, "records")) {
        log.end = HostInputLogEnd{*records};
    } else if (get_optional_member<std::string_view>(line, "mutated")) {
        log.mutations.push_back({get_path_member(line, "mutated")});
    } else {
        HostInput input = parse_host_input(line);
        log.opens.push_back({std::move(input.path), get_narrow_member<int32_t>(line, "dtid"),
                             get_required_member<uint64_t>(line, "syscall"), input.identity, input.content,
                             get_optional_member<bool>(line, "exec").value_or(false),
                             get_optional_member<bool>(line, "kernel_object").value_or(false)});
    }
}

}  // namespace

HostInputLog parse_host_input_log(std::string_view text, std::string_view name) {
    HostInputLog log;
    simdjson::dom::parser parser;
    text = strip_byte_order_mark(text);
    for (size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = text.substr(0, text.find('\n'));
        const bool unterminated = line.size() == text.size();
        text.remove_prefix(line.size() + (unterminated ? 0 : 1));
        if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
        try {
            if (log.end) fail("trailing data after the closing count");
            JsonObject object;
            if (parser.parse(line.data(), line.size()).get(object) == simdjson::SUCCESS)
                add_log_line(log, object);
            else if (!unterminated)  // else its writer was cut off in this line
                fail("this is not a JSON object");
        } catch (const Error& error) {
            fail("{}:{}: damaged host input log: {}", name, number, error.what());
        }
    }
    return log;
}

HostInputLog read_host_input_log(const std::string& file) {
    HostInputLog log = parse_host_input_log(read_file(file), file);
    log.require_complete(file);
    return log;
}

HostInputSet HostInputSet::from_json(std::string_view json, std::string_view name) {
    try {
        simdjson::dom::parser parser;
        JsonObject object;
        json = strip_byte_order_mark(json);
        if (json.empty() || parser.parse(json.data(), json.size()).get(object) != simdjson::SUCCESS)
            fail("this is not a JSON object");
        std::vector<HostInput> files;
        for (const simdjson::dom::element element :
             get_required_member<simdjson::dom::array>(object, "files")) {
            JsonObject file;
            if (element.get(file) != simdjson::SUCCESS) fail("one of \"files\" is not an object");
            files.push_back(parse_host_input(file));
        }
        HostInputSet set(std::move(files));
        if (digest_from_hex(get_required_member<std::string_view>(object, "digest")) != set.digest())
            fail("its digest does not match its files");
        return set;
    } catch (const Error& error) {
        fail("{}: damaged host input set: {}", name, error.what());
    }
}

}  // namespace reprise
