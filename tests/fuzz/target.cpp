#include "tests/fuzz/target.hpp"

#include <sys/mman.h>
#include <zstd.h>
#include <cstdint>

#include <cstring>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    const reprise::UniqueFd memory(::memfd_create("input", MFD_CLOEXEC));
    const std::string file = reprise::get_self_fd_path(memory.get());
    reprise::write_all(memory.get(), bytes, file);
    try {
        reprise::read_input(file, bytes);
    } catch (const reprise::Error&) {
    }
    return 0;
}

// Checksums would reject nearly every mutated input, so most mutations are made inside a zstd frame.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
    std::string file(reinterpret_cast<const char*>(data), size);
    std::vector<size_t> frames;
    for (size_t at = 0; (at = file.find("\x28\xb5\x2f\xfd", at)) != std::string::npos; at++)
        frames.push_back(at);
    if (frames.empty() || seed % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);

    const size_t start = frames[seed / 8 % frames.size()];
    const size_t old_size = ZSTD_findFrameCompressedSize(&file[start], size - start);
    std::vector<uint8_t> decompressed(64 << 10);
    const size_t decompressed_size =
        ZSTD_isError(old_size) != 0
            ? old_size
            : ZSTD_decompress(decompressed.data(), decompressed.size(), &file[start], old_size);
    if (ZSTD_isError(decompressed_size) != 0) return LLVMFuzzerMutate(data, size, max_size);
    decompressed.resize(LLVMFuzzerMutate(decompressed.data(), decompressed_size, decompressed.size()));

    std::string frame(ZSTD_compressBound(decompressed.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), decompressed.data(), decompressed.size(), 1));
    file.replace(start, old_size, frame);
    // In a log or a schedule, a frame is preceded by its length.
    const auto length = static_cast<uint32_t>(frame.size());
    if (start >= sizeof length && data[0] != 0x28)
        std::memcpy(&file[start - sizeof length], &length, sizeof length);
    return file.copy(reinterpret_cast<char*>(data), max_size);
}
// NOLINTEND(readability-identifier-naming)
