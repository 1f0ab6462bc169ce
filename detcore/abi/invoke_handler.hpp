// Unpacks the argument registers of a syscall into the typed parameters of its handler.
#pragma once

#include <utility>

#include "detcore/abi/syscall_types.hpp"

namespace reprise {

// Calls handler(leading..., Argument<Parameters>::from_word(args[index])...).
template <template <typename> class Argument, typename... Parameters>
[[gnu::always_inline]] inline auto invoke_handler(auto handler, const SyscallArgs& args, auto&... leading) {
    return [&]<size_t... index>(std::index_sequence<index...>) {
        return handler(leading..., Argument<Parameters>::from_word(args[index])...);
    }(std::index_sequence_for<Parameters...>());
}

}  // namespace reprise
