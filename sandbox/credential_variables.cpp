#include "sandbox/credential_variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

namespace reprise {
namespace {

using WordList = std::initializer_list<std::string_view>;

// These also end compound words, as in PGPASSWORD and _authToken.
constexpr WordList credential_suffixes{"token",      "secret",     "secrets",     "password", "passwd",
                                       "passphrase", "credential", "credentials", "apikey",   "accesskey",
                                       "secretkey",  "privatekey", "authkey",     "sshpass"};
constexpr WordList credential_words{"auth", "authorization", "bearer", "cookie", "creds", "jwt",    "key",
                                    "keys", "pass",          "pat",    "pw",     "pwd",   "webhook"};
// Before "key", as in CACHE_KEY and GIT_CONFIG_KEY_0.
constexpr WordList public_key_qualifiers{"cache", "config", "partition", "project", "public", "sort"};
// As the last word, as in SSH_AUTH_SOCK and AUTH_MODE.
constexpr WordList configuration_words{"backend", "dir",  "file",     "helper", "length",  "method", "mode",
                                       "name",    "path", "provider", "sock",   "timeout", "ttl",    "type"};
constexpr WordList boolean_values{"", "0", "1", "true", "false", "yes", "no", "on", "off"};
// In connection strings, command-line options, HTTP headers and PEM files.
constexpr WordList credential_markers{
    "password=", "passwd=",     ";pwd=",      "secret=",        "token=",          "apikey=",
    "api_key=",  "accountkey=", "accesskey=", "authorization:", "private key-----"};
// The access tokens of GitHub, GitLab, Slack and PyPI.
constexpr WordList token_prefixes{"ghp_",   "gho_",  "ghs_",  "github_pat_",
                                  "glpat-", "xoxb-", "xoxp-", "pypi-age"};

std::string to_lowercase(std::string_view text) {
    std::string lowercase(text);
    for (char& byte : lowercase) byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
    return lowercase;
}

// The runs of letters in `name`.
std::vector<std::string> split_name(std::string_view name) {
    std::vector<std::string> words(1);
    for (const char byte : to_lowercase(name)) {
        if (byte >= 'a' && byte <= 'z') {
            words.back() += byte;
        } else {
            words.emplace_back();
        }
    }
    std::erase(words, "");
    return words;
}

bool is_credential_name(std::string_view name) {
    const std::vector<std::string> words = split_name(name);
    if (name == "PWD" || words.empty() || std::ranges::contains(configuration_words, words.back()))
        return false;
    std::string_view previous;
    for (const std::string_view word : words) {
        const bool is_public = word == "key" && std::ranges::contains(public_key_qualifiers, previous);
        if (!is_public && std::ranges::contains(credential_words, word)) return true;
        if (std::ranges::any_of(credential_suffixes, [&](auto suffix) { return word.ends_with(suffix); }))
            return true;
        previous = word;
    }
    return false;
}

// Over HTTP a user name alone is usually a token, unlike in ssh://git@host.
bool has_url_credential(std::string_view text) {
    for (size_t index = text.find("://"); index != std::string_view::npos;
         index = text.find("://", index + 1)) {
        const std::string_view scheme = text.substr(0, index);
        const std::string_view tail = text.substr(index + 3);
        const std::string_view authority = tail.substr(0, tail.find_first_of("/ \n"));
        const size_t user_end = authority.rfind('@');
        if (user_end == std::string_view::npos) continue;
        if (authority.find(':') < user_end || scheme.ends_with("http") || scheme.ends_with("https"))
            return true;
    }
    return false;
}

bool is_existing_path(std::string_view value) {
    return value.starts_with('/') && ::access(std::string(value).c_str(), F_OK) == 0;
}

}  // namespace

bool is_credential_variable(std::string_view name, std::string_view value) {
    const std::string text = to_lowercase(value);
    if (std::ranges::contains(boolean_values, text)) return false;
    return has_url_credential(text) ||
           std::ranges::any_of(credential_markers, [&](auto marker) { return text.contains(marker); }) ||
           std::ranges::any_of(token_prefixes, [&](auto prefix) { return text.starts_with(prefix); }) ||
           (is_credential_name(name) && !is_existing_path(value));
}

}  // namespace reprise
