// What the libFuzzer targets share. A reader may refuse its input with an Error, and do nothing else wrong.
#pragma once

#include <string>
#include <string_view>

namespace reprise {

// Each target defines it. `file` holds `bytes`.
void read_input(const std::string& file, std::string_view bytes);

}  // namespace reprise
