// The tracer's syscall handlers, by number.
//
// Handlers come in families: classes that hold the components they use, with a member sys_NAME for each
// syscall. A handler takes the calling thread and the parameters of its row in syscalls.def, with Remote<T>
// for each T*.
#pragma once

#include <functional>

#include "detcore/abi/invoke_handler.hpp"
#include "detcore/task/syscall_result.hpp"

namespace reprise::syscalls {

template <typename T>
struct TracerArgument {
    using Type = T;
    static T from_word(uint64_t word) { return static_cast<T>(word); }
};

template <typename T>
struct TracerArgument<T*> {
    using Type = RemotePtr<T>;
    static RemotePtr<T> from_word(uint64_t word) { return {GuestAddress{word}}; }
};

class HandlerTable {
public:
    using Handler = std::function<SyscallResult(Thread&)>;

    // Constructs a family, and enters each of its handlers.
    template <typename Family, typename... Components>
    void add(Components&... components) {
        const auto family = std::make_shared<Family>(components...);
#define SYSCALL(route, name, parameters, ...)        \
    if constexpr (requires { &Family::sys_##name; }) \
        handlers_[SYS_##name] = bind(family, std::type_identity<long parameters>(), &Family::sys_##name);
#include "detcore/abi/syscalls.def"
    }

    // Null if the syscall has none.
    const Handler* find(uint64_t number) const {
        return number < handlers_.size() && handlers_[number] ? &handlers_[number] : nullptr;
    }

private:
    // Compiles only if `member` has the parameters of the row.
    template <typename Family, typename... Args>
    static Handler bind(
        std::shared_ptr<Family> family, std::type_identity<long(Args...)> /*row*/,
        std::type_identity_t<SyscallResult (Family::*)(Thread&, typename TracerArgument<Args>::Type...)>
            member) {
        return [family = std::move(family), member](Thread& thread) {
            return invoke_handler<TracerArgument, Args...>(std::bind_front(member, family.get()),
                                                           thread.get_syscall_args(), thread);
        };
    }

    std::array<Handler, syscall_limit> handlers_;
};

}  // namespace reprise::syscalls
