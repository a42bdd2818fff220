# Draws hs-regression.svg. From the repository's root:
#
#   make build/programs/hs_regression && gnuplot docs/images/hs-regression.gp

decays = "1 0.997 0.99 0.95"
array colours[4] = [0x0072B2, 0x009E73, 0xE69F00, 0xD55E00]
array marks[4] = [7, 5, 9, 13]

set table $weights
plot "< build/programs/hs_regression " . decays using 1:2:3:4:5 with table
unset table

set terminal svg size 640, 440 font "sans-serif,13" noenhanced background "white"
set output "docs/images/hs-regression.svg"
set title "Half-select pulls the learned weights towards 0" font ",15"
set xlabel "true weight"
set ylabel "weight after 6,000 samples"
set xrange [-0.55:0.55]
set yrange [-0.55:0.55]
set border 3 linecolor rgb 0x555555
set tics nomirror out scale 0.5
set key left top Left reverse samplen 1
plot x notitle linecolor rgb 0xBBBBBB, \
    for [i = 1:4] $weights using 1:i + 1 title "decay " . word(decays, i) \
    pointtype marks[i] pointsize 0.5 linecolor rgb colours[i]
