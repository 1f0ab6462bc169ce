/* The stub is the guest's vDSO: one read-only segment that needs no loading. */
ENTRY(exports)

PHDRS {
    image PT_LOAD FLAGS(5) FILEHDR PHDRS;
    dynamic PT_DYNAMIC FLAGS(4);
    unwind PT_GNU_EH_FRAME;
}

SECTIONS {
    HIDDEN(image_start = .);
    . = SIZEOF_HEADERS;
    .hash : { *(.hash) } :image
    .gnu.hash : { *(.gnu.hash) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.version : { *(.gnu.version) }
    .gnu.version_d : { *(.gnu.version_d) }
    .dynamic : { *(.dynamic) } :image :dynamic
    .eh_frame_hdr : { *(.eh_frame_hdr) } :image :unwind
    .eh_frame : { *(.eh_frame) } :image
    .rodata : { *(.rodata*) }
    .trapping : { *(.trapping) }
    .text : {
        HIDDEN(code_begin = .);
        *(.text*)
        HIDDEN(code_end = .);
    }
    .constant : { *(.data.rel.ro* .got*) }
    .writable : { *(.data* .bss*) }
    .rela.dyn : ALIGN(8) {
        HIDDEN(relocations_begin = .);
        *(.rela*)
        HIDDEN(relocations_end = .);
    }
    /DISCARD/ : { *(.note*) *(.comment) }
}

ASSERT(SIZEOF(.writable) == 0, "the stub keeps its variables in the shared state")

VERSION {
    LINUX_2.6 { global: __vdso_*; local: *; };
}
