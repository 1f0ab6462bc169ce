// Which environment variables hold a credential, and so are withheld from a guest by default.
#pragma once

#include <string_view>

namespace reprise {

// A heuristic: the name marks a credential, or the value embeds one, as a URL with a password does.
// Booleans and paths to credentials are configuration, which a job's result may depend on.
bool is_credential_variable(std::string_view name, std::string_view value);

}  // namespace reprise
