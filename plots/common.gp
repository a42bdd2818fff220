# Runs before every plot. kzoo sets `png`, and these tab-separated blocks:
#
#   $run     title, subtitle
#   $series  name, role                 a row for each variant and knob setting, numbered from 1
#   $points  case, series, bytes, median, low, high, copy, the case's name      in order of bytes
#
# residual.gp has points of its own. Times are in microseconds. Text from the blocks must never be
# passed to `eval`.

set encoding utf8
set datafile separator tab

stats $run using (heading = strcol(1), subheading = strcol(2), 0) nooutput
series_count = |$series|
array names[series_count]
array roles[series_count]
stats $series using (names[int($0) + 1] = strcol(1), roles[int($0) + 1] = strcol(2), 0) nooutput
stats $points using 1 nooutput
case_count = int(STATS_max)

# Okabe and Ito's palette, which colour-blind readers can tell apart. The first variant of a role
# always has that role's colour.
array spare[4] = [0x56B4E9, 0xD55E00, 0x000000, 0xF0E442]
role_colour(role) = role eq "naive" ? 0xE69F00 : role eq "peer" ? 0xCC79A7 : \
    role eq "cpu" ? 0x009E73 : 0x0072B2
is_first(s) = (sum [t = 1:s] roles[t] eq roles[s]) == 1
colour(s) = is_first(s) ? role_colour(roles[s]) : spare[int((sum [t = 1:s] !is_first(t)) + 3) % 4 + 1]
grey = 0x555555

open_page = 'if (png) { \
    set terminal pngcairo size width, height font "sans,9" noenhanced \
} else { \
    set terminal svg size width, height dynamic font "sans-serif,12" noenhanced background "white" \
}'

set border 3 linecolor rgb grey
set tics nomirror out scale 0.5
set label 1 heading at screen 0, screen 1 offset 2, -1.2 font ",15"
set label 2 subheading at screen 0, screen 1 offset 2, -2.6 textcolor rgb grey
set tmargin 4.5
set key outside right top Left reverse samplen 2
