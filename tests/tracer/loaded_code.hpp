// Real code under the patcher, without the engine.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tracer/code/patcher.hpp"

namespace reprise {

// Lays a file out in the test's own process as a loader would, with a pool and a stub that counts its calls.
// The stub makes system calls itself, and emulates cpuid, rdtsc and rdtscp with eax = 1, 2 and 3.
class LoadedCode {
public:
    explicit LoadedCode(const std::string& path, bool detours = true, size_t pool_size = 1 << 20);
    LoadedCode(const LoadedCode&) = delete;
    LoadedCode& operator=(const LoadedCode&) = delete;
    ~LoadedCode();

    // Throws away the patches by mapping the file anew, and tells the patcher.
    bool map();
    bool map_as(const std::string& path, const FileKey& key);

    GuestAddress to_guest_address(uint64_t file_address) const { return base_ + file_address; }
    GuestAddress find_symbol(const std::string& name) const { return to_guest_address(symbols_.at(name)); }
    long call(const std::string& name, long argument = 0) const;
    // How often that call enters the stub.
    long count_stub_calls(const std::string& name, long argument = 0) const;

    void trap(GuestAddress site, const std::vector<GuestAddress>& resume_points = {});
    std::optional<ReplacedInstruction> find_replaced_instruction(GuestAddress site) {
        return patcher_->find_replaced_instruction(memory_, code_, site);
    }
    std::string read_code() { return memory_.read_bytes(text_.start, text_.size); }

    Patcher& patcher() { return *patcher_; }
    GuestMemory& memory() { return memory_; }
    GuestAddress pool() const { return pool_; }

private:
    std::string path_;
    std::map<std::string, uint64_t> symbols_;
    GuestAddress base_{};
    GuestAddress pool_{};
    struct {
        GuestAddress start;
        uint64_t size, offset;
    } text_{};
    GuestMemory memory_;
    MappedCode code_;
    std::optional<Patcher> patcher_;
};

FileKey get_file_key(const std::string& path);

// The addresses of a file's symbols, by nm.
std::map<std::string, uint64_t> read_symbols(const std::string& path);

// The path of a library of the system.
std::string find_system_library(const std::string& name);

}  // namespace reprise
