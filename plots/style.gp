# Starts every chart. chart.css knows these greys by their values, and swaps them on a dark page.

reset
set encoding utf8
ink = 0x1F2328
muted = 0x656D76
rule = 0xE6E8EB

set border 1 linecolor rgb muted
set tics nomirror scale 0 textcolor rgb muted
set xtics offset 0, 0.2
set grid linetype 1 linecolor rgb rule
set clip two
set samples 2
unset key
