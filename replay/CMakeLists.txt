# Static, since each shared library slows every start.
find_library(ZSTD_LIBRARY libzstd.a REQUIRED)
find_library(ARCHIVE_LIBRARY libarchive.a REQUIRED)
find_library(EXPAT_LIBRARY libexpat.a REQUIRED)
find_library(XXHASH_LIBRARY libxxhash.a REQUIRED)

reprise_library(replay)
# These use XXH3, which detcore/abi/hash.hpp disables for the rest of any unit that includes it.
set_source_files_properties(log/stream_hash.cpp recording/async_archive_writer.cpp undo/attributes.cpp undo/rewind.cpp
                            undo/written_files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(replay PRIVATE REPRISE_VERSION="${PROJECT_VERSION}")
target_link_libraries(replay PUBLIC detcore hostinput sandbox
                             PRIVATE ${ARCHIVE_LIBRARY} ${EXPAT_LIBRARY} ${ZSTD_LIBRARY} ${XXHASH_LIBRARY})
# libarchive's tar writer lies beside references to all its other formats, and so to their libraries.
target_link_options(replay INTERFACE LINKER:--gc-sections)
