// Parses one subcommand's arguments. A thin wrapper around CLI11, whose header is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/decimal.hpp"

namespace CLI {
class App;
}

namespace reprise {

// `names` uses CLI11's syntax: "--seed" or "-e,--env". Variables bound to options must outlive parse().
class CommandLine {
public:
    // Gets the option's value, and throws an Error if it is bad.
    using Handler = std::function<void(const std::string&)>;

    // `name` is "reprise run", `operands` is "-- CMD [ARG...]", and `examples` are command lines.
    CommandLine(std::string name, const std::string& operands, const std::string& description,
                const std::vector<std::string>& examples);
    ~CommandLine();

    // The heading in --help of the options that follow.
    void begin_group(std::string heading) { group_ = heading == hidden_group_ ? "" : std::move(heading); }

    // Leaves a later group out of the help.
    void hide_group(std::string heading) { hidden_group_ = std::move(heading); }

    void add_flag(const std::string& names, bool& is_set, const std::string& help);
    void add_ignored_flag(const std::string& names, const std::string& help);

    // If it is given twice, the last counts.
    void add_option(const std::string& names, const std::string& value_name, Handler handler,
                    const std::string& help);
    void add_path_option(const std::string& names, const std::string& value_name,
                         std::optional<std::string>& path, const std::string& help);

    template <typename Number>
    void add_number_option(const std::string& name, Number& number, const std::string& help) {
        add_option(
            name, "N", [name, &number](const std::string& text) { number = parse_decimal(text, name); },
            help);
    }

    // The value is one of `choices`, which map to the enumerators in order.
    template <typename Enum>
    void add_choice(const std::string& names, const std::vector<std::string>& choices, Enum& chosen,
                    const std::string& help) {
        add_indexed_choice(
            names, choices, [&chosen](size_t index) { chosen = static_cast<Enum>(index); }, help);
    }

    // The handler is called for each, in order.
    void add_repeated_option(const std::string& names, const std::string& value_name, Handler handler,
                             const std::string& help);

    // Makes `name` an error unless `other_name` is also given.
    void add_dependency(const std::string& name, const std::string& other_name);

    // Both return the operands, or nullopt after printing --help, and throw an Error on invalid usage.
    // parse_command() stops at the first non-option and requires a command.
    std::optional<std::vector<std::string>> parse(const std::vector<std::string>& arguments);
    std::optional<std::vector<std::string>> parse_command(const std::vector<std::string>& arguments);

private:
    void add_indexed_choice(const std::string& names, const std::vector<std::string>& choices,
                            const std::function<void(size_t)>& choose, const std::string& help);
    std::optional<std::vector<std::string>> parse_arguments(const std::vector<std::string>& arguments,
                                                            bool operand_ends_options);
    bool takes_value(const std::string& argument) const;

    std::string name_;
    std::string group_ = "Options";
    std::string hidden_group_;
    std::unique_ptr<CLI::App> app_;
};

}  // namespace reprise
