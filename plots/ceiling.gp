# Each case's variants, as a share of the speed of a copy with the same traffic.

stats $points using (strlen(strcol(8))) nooutput
width = 660 + int(7.5 * STATS_max)
bars = case_count * (14 + 15 * series_count)
legend = 20 * (series_count + 2)
height = 130 + (bars > legend ? bars : legend)
eval open_page

stats $points using (100 * $7 / $4) nooutput
set xrange [0:(STATS_max > 100 ? STATS_max : 100) * 1.1]
set yrange [case_count + 0.55:0.45]
set xlabel "speed, as % of a copy with the same traffic"
set ytics scale 0
set grid xtics linetype 1 linecolor rgb 0xE4E4E4
set style fill solid noborder

thickness = 0.8 / series_count
middle(c, s) = c + (s - (series_count + 1) / 2.0) * thickness

plot $points using (NaN):1:ytic(8) notitle, \
    for [s = 1:series_count] $points \
        using (0):($2 == s ? middle($1, s) : NaN):(0):(100 * $7 / $4) \
            :(middle($1, s) - 0.45 * thickness):(middle($1, s) + 0.45 * thickness) \
        with boxxyerror linecolor rgb colour(s) title names[s], \
    '+' using (100):($0 == 0 ? 0.45 : case_count + 0.55) every ::0::1 \
        with lines dashtype 2 linewidth 1.5 linecolor rgb grey title "copy", \
    $points using (100 * $7 / $4 > 92 && 100 * $7 / $4 < 100 ? 100 : 100 * $7 / $4) \
            :(middle($1, $2)):(sprintf("%.1f", 100 * $7 / $4)) \
        with labels left offset 0.4, 0 font ",9" notitle
