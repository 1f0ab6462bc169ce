#include "tracer/stacks/python_layout.hpp"

#include <array>

namespace reprise {
namespace {

constexpr PythonLayout python_3_11_layout{.minor_version = 11,
                                          .runtime_first_interpreter = 40,
                                          .interpreter_next = 0,
                                          .interpreter_first_thread = 16,
                                          .thread_next = 8,
                                          .thread_frame = 56,
                                          .thread_id = 152,
                                          .cframe_frame = 8,
                                          .frame_previous = 48,
                                          .frame_code = 32,
                                          .frame_instruction = 56,
                                          .frame_owner = 69,
                                          .code_file_name = 112,
                                          .code_qualified_name = 128,
                                          .code_line_table = 136,
                                          .code_first_line = 72,
                                          .code_instructions = 184,
                                          .ascii_header_size = 48,
                                          .unicode_header_size = 72};

constexpr PythonLayout python_3_12_layout{.minor_version = 12,
                                          .runtime_first_interpreter = 40,
                                          .interpreter_next = 0,
                                          .interpreter_first_thread = 72,
                                          .thread_next = 8,
                                          .thread_frame = 56,
                                          .thread_id = 136,
                                          .cframe_frame = 0,
                                          .frame_previous = 8,
                                          .frame_code = 0,
                                          .frame_instruction = 56,
                                          .frame_owner = 70,
                                          .code_file_name = 112,
                                          .code_qualified_name = 128,
                                          .code_line_table = 136,
                                          .code_first_line = 68,
                                          .code_instructions = 192};

// From 3.13, _PyRuntime starts with _Py_DebugOffsets: 64-bit offsets, in a section for each structure. Minor
// versions add entries. These are indexes of entries.
struct DebugOffsetIndexes {
    unsigned minor_version;
    size_t thread_section;
    size_t thread_id;
    size_t frame_section;
    size_t code_section;
    size_t object_section;
};

constexpr std::array debug_offset_indexes{DebugOffsetIndexes{13, 19, 24, 28, 34, 44},
                                          DebugOffsetIndexes{14, 22, 27, 31, 39, 50},
                                          DebugOffsetIndexes{15, 22, 30, 39, 47, 58}};

PythonLayout read_debug_offsets(BoundedMemory& memory, GuestAddress runtime,
                                const DebugOffsetIndexes& indexes) {
    const auto read_entry = [&](size_t index) { return memory.read<uint64_t>(runtime + 8 * index); };
    const auto [minor_version, thread, thread_id, frame, code, object] = indexes;
    PythonLayout layout{.minor_version = minor_version,
                        .runtime_first_interpreter = read_entry(5),
                        .interpreter_next = read_entry(8),
                        .interpreter_first_thread = read_entry(9),
                        .thread_next = read_entry(thread + 2),
                        .thread_frame = read_entry(thread + 4),
                        .thread_id = read_entry(thread_id),
                        .frame_previous = read_entry(frame + 1),
                        .frame_code = read_entry(frame + 2),
                        .frame_instruction = read_entry(frame + 3),
                        .frame_owner = read_entry(frame + 5),
                        .code_file_name = read_entry(code + 1),
                        .code_qualified_name = read_entry(code + 3),
                        .code_line_table = read_entry(code + 4),
                        .code_first_line = read_entry(code + 5),
                        .code_instructions = read_entry(code + 9),
                        .object_header_size = read_entry(object),
                        .ascii_header_size = read_entry(object) + 24,
                        .unicode_header_size = read_entry(object) + 40};
    if (const bool is_free_threaded = read_entry(2) != 0; is_free_threaded && minor_version >= 14) {
        layout.frame_copy_index = read_entry(frame + 7);
        layout.code_copies = read_entry(code + 10);
        layout.unicode_kind_shift = 8;
    }
    return layout;
}

}  // namespace

std::optional<PythonLayout> read_python_layout(BoundedMemory& memory, GuestAddress runtime,
                                               uint32_t version) {
    const auto is_version = [&](unsigned minor_version) { return version >> 16 == (3 << 8 | minor_version); };
    if (is_version(11)) return python_3_11_layout;
    if (is_version(12)) return python_3_12_layout;
    for (const DebugOffsetIndexes& indexes : debug_offset_indexes)
        if (is_version(indexes.minor_version)) return read_debug_offsets(memory, runtime, indexes);
    return std::nullopt;
}

}  // namespace reprise
