#include "cli/arguments/command_line.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.hpp"
#include "cli/arguments/hermit_flags.hpp"
#include "cli/output/guest_output.hpp"

namespace reprise {
namespace {

// The operands never reach CLI11, so it cannot describe them.
class UsageFormatter : public CLI::Formatter {
public:
    explicit UsageFormatter(std::string usage) : usage_(std::move(usage)) { column_width(34); }

    std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override { return usage_; }
    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_items_expected_max() == 0 ? "" : " " + option->get_type_name();
    }

private:
    std::string usage_;
};

bool looks_like_option(const std::string& argument) { return argument.size() > 1 && argument[0] == '-'; }

}  // namespace

CommandLine::CommandLine(std::string name, const std::string& operands, const std::string& description,
                         const std::vector<std::string>& examples)
    : name_(std::move(name)), app_(std::make_unique<CLI::App>(description + "\n", name_)) {
    app_->formatter(
        std::make_shared<UsageFormatter>(fmt::format("Usage: {} [options] {}\n", name_, operands)));
    app_->footer(
        fmt::format("Example{}:\n  {}", examples.size() > 1 ? "s" : "", fmt::join(examples, "\n  ")));
    app_->get_help_ptr()->description("Print this help");
}

CommandLine::~CommandLine() = default;

void CommandLine::add_flag(const std::string& names, bool& is_set, const std::string& help) {
    app_->add_flag_callback(
            names, [&is_set] { is_set = true; }, help)
        ->disable_flag_override()
        ->group(group_);
}

void CommandLine::add_ignored_flag(const std::string& names, const std::string& help) {
    app_->add_flag_callback(names, [] {}, help)->disable_flag_override()->group(group_);
}

void CommandLine::add_repeated_option(const std::string& names, const std::string& value_name,
                                      Handler handler, const std::string& help) {
    const auto handle_each = [handler = std::move(handler)](const CLI::results_t& values) {
        for (const std::string& text : values) handler(text);
        return true;
    };
    app_->add_option(names, handle_each, help)->type_name(value_name)->take_all()->group(group_);
}

void CommandLine::add_option(const std::string& names, const std::string& value_name, Handler handler,
                             const std::string& help) {
    add_repeated_option(names, value_name, std::move(handler), help);
    app_->get_options().back()->take_last();
}

void CommandLine::add_path_option(const std::string& names, const std::string& value_name,
                                  std::optional<std::string>& path, const std::string& help) {
    const auto keep = [&path, names](const std::string& text) {
        if (text.empty()) fail("{}: the path is empty", names);
        path = text;
    };
    add_option(names, value_name, keep, help);
}

void CommandLine::add_indexed_choice(const std::string& names, const std::vector<std::string>& choices,
                                     const std::function<void(size_t)>& choose, const std::string& help) {
    const auto look_up = [names, choices, choose](const std::string& text) {
        const auto argument = std::ranges::find(choices, text);
        if (argument == choices.end())
            fail("{}: '{}' is not one of {}", names.substr(0, names.find(',')), text,
                 fmt::join(choices, ", "));
        choose(static_cast<size_t>(argument - choices.begin()));
    };
    add_option(names, fmt::format("{}", fmt::join(choices, "|")), look_up, help);
}

void CommandLine::add_dependency(const std::string& name, const std::string& other_name) {
    app_->get_option(name)->needs(app_->get_option(other_name));
}

bool CommandLine::takes_value(const std::string& argument) const {
    const std::string name = argument.substr(0, argument.starts_with("--") ? argument.find('=') : 2);
    const CLI::Option* known = app_->get_option_no_throw(name);
    if (known == nullptr) reject_option(name, name_);
    if (argument == name + "=") fail("{}: the value is missing", name);
    return name == argument && known->get_items_expected_max() > 0;
}

// Operands are split off here, since CLI11 would parse the command's own options, `[` and `--` as Reprise's.
std::optional<std::vector<std::string>> CommandLine::parse_arguments(
    const std::vector<std::string>& arguments, bool operand_ends_options) {
    std::vector<std::string> options;
    std::vector<std::string> operands;
    auto argument = arguments.begin();
    for (; argument != arguments.end() && *argument != "--"; ++argument) {
        if (!looks_like_option(*argument) && operand_ends_options) break;
        (looks_like_option(*argument) ? options : operands).push_back(*argument);
        if (!looks_like_option(*argument) || !takes_value(*argument)) continue;
        ++argument;
        if (argument == arguments.end() || *argument == "--")
            fail("{}: the value is missing", options.back());
        options.push_back(*argument);
    }
    if (argument != arguments.end() && *argument == "--") ++argument;
    operands.insert(operands.end(), argument, arguments.end());

    try {
        app_->parse(std::vector(options.rbegin(), options.rend()));
    } catch (const CLI::CallForHelp&) {
        print_to(Stream::out, app_->help());
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        fail("{}; see `{} --help`", error.what(), name_);
    }
    return operands;
}

std::optional<std::vector<std::string>> CommandLine::parse(const std::vector<std::string>& arguments) {
    return parse_arguments(arguments, false);
}

std::optional<std::vector<std::string>> CommandLine::parse_command(
    const std::vector<std::string>& arguments) {
    std::optional<std::vector<std::string>> command = parse_arguments(arguments, true);
    if (command && command->empty()) fail("no command to run; try `{} -- CMD [ARG...]`", name_);
    return command;
}

}  // namespace reprise
