/* The page's sources, as C strings. A script comes after those that it imports. */
    .section .rodata
    .globl page_markup, page_style, page_script

page_markup:
    .incbin "src/render/html/page/page.html"
    .byte 0

page_style:
    .incbin "src/render/html/page/page.css"
    .byte 0

page_script:
    .irp name, format, dom, data, state, groups, stack, verdict, ledger, names, ranks, chart, timeline, moment, flame, segments, sites, main
    .incbin "src/render/html/page/\name\().js"
    .endr
    .byte 0

    .section .note.GNU-stack, "", %progbits
