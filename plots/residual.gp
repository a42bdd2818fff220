# What accuracy costs: the residual against the time, with a panel for each problem and a line over
# `iters` for each variant. Here the rows of $points are
#
#   problem, series, median, the residual over the least possible, iters, the problem's name

panel_count = case_count < 8 ? case_count : 8
width = 860
height = 70 + 380 * panel_count
eval open_page

array problems[case_count]
stats $points using (problems[int($1)] = strcol(6), 0) nooutput

# A logarithm has no place for an excess of zero, and below this float32's rounding decides it.
least = 1e-4
excess(ratio) = 100 * (ratio - 1) > least ? 100 * (ratio - 1) : least

stats $points using ($3 / 1e3) name "TIME" nooutput
stats $points using (excess($4)) name "EXCESS" nooutput
set logscale xy
set xrange [10 ** floor(log10(TIME_min / 1.5)):10 ** ceil(log10(TIME_max * 1.5))]
set yrange [10 ** floor(log10(EXCESS_min / 1.5)):10 ** ceil(log10(EXCESS_max * 1.5))]
set format "%g"
set xlabel "time, ms (each point shows its iters)"
set ylabel "residual above the least possible, %"
set grid linetype 1 linecolor rgb 0xE4E4E4
set tmargin 2
set lmargin 12

array marks[4] = [5, 7, 9, 13]
share = 380.0 / height

set multiplot
do for [p = 1:panel_count] {
    set size 1, share
    set origin 0, (panel_count - p) * share
    set title problems[p]
    plot for [s = 1:series_count] $points \
            using ($1 == p && $2 == s ? $3 / 1e3 : NaN):(excess($4)) \
            with linespoints linewidth 1.5 pointtype marks[(s - 1) % 4 + 1] pointsize 0.8 \
            linecolor rgb colour(s) title names[s], \
        $points using ($1 == p && int($2) % 2 == 0 ? $3 / 1e3 : NaN):(excess($4)):(strcol(5)) \
            with labels left offset 0.6, 0.4 font ",9" textcolor rgb grey notitle, \
        $points using ($1 == p && int($2) % 2 == 1 ? $3 / 1e3 : NaN):(excess($4)):(strcol(5)) \
            with labels right offset -0.6, -0.4 font ",9" textcolor rgb grey notitle
    unset label
}
unset multiplot
