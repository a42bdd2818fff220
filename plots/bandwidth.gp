# Bandwidth against the bytes that a case must move. The variants are points, since cases of one
# size can differ in shape or type; the copy depends on size alone, and is a line.

width = 860
height = 500
eval open_page

stats $points using ($3 / ($4 < $7 ? $4 : $7) / 1e3) nooutput
fastest = STATS_max
stats $points using ($3 / 1e6) nooutput
set logscale x
set xrange [10 ** floor(log10(STATS_min / 1.2)):10 ** ceil(log10(STATS_max * 1.2))]
set yrange [0:fastest * 1.08]
set format x "%g"
set xlabel "least traffic, MB"
set ylabel "GB/s"
set grid linetype 1 linecolor rgb 0xE4E4E4

array marks[4] = [5, 7, 9, 13]

plot $points using ($3 / 1e6):($3 / $7 / 1e3) \
        with linespoints dashtype 2 linewidth 1.5 pointtype 1 linecolor rgb grey title "copy", \
    for [s = 1:series_count] $points using ($3 / 1e6):($2 == s ? $3 / $4 / 1e3 : NaN) \
        with points pointtype marks[(s - 1) % 4 + 1] pointsize 0.9 linecolor rgb colour(s) \
        title names[s]
